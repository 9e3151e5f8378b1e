import { parentsOf } from '../core/parents.ts';
import type { CommandBody } from '../worker/api.ts';
import type { Done } from './commands.ts';

/** Files of this size in all take long enough to save that other lanes would notice. */
const LARGE_BYTES = 4 * 1024 * 1024;

interface Held {
  body: CommandBody;
  done: Done;
  isReady: boolean;
}

interface StagingHost {
  /** Has the owner write the files outside its turns. */
  stage(blobs: Blob[]): Promise<string[]>;
  release(body: CommandBody, done: Done): void;
}

/** The lanes, entries and local keys whose commands must keep their order with this one. */
function topicsOf(body: CommandBody): string[] {
  if (body.t === 'set') return [body.local.key];
  if (body.t !== 'send') return [body.randomId];
  const { lane, randomId, clears = [] } = body.draft;
  return [lane, randomId, ...parentsOf(body.draft), ...clears.map(({ key }) => key)];
}

/** Holds a command back while its large files are written, and with it the commands that must follow it. */
export class Staging {
  /** Settles when the files so far have been written, or have failed to be. */
  idle: Promise<unknown> | undefined;
  /** Of the payloads that are held. */
  bytes = 0;
  readonly #host: StagingHost;
  readonly #held: Held[] = [];
  readonly #topics = new Set<string>();

  constructor(host: StagingHost) {
    this.#host = host;
  }

  get count(): number {
    return this.#held.length;
  }

  add(body: CommandBody, done: Done): void {
    const blobs =
      (body.t === 'send' ? body.blobs : body.t === 'set' && body.local.blob && [body.local.blob]) || [];
    const isReady = blobs.reduce((sum, { size }) => sum + size, 0) < LARGE_BYTES;
    const held = { body, done, isReady };
    this.#admit(held);
    if (isReady) return;
    // After a failure the command goes on with its files, and its own save says what is wrong.
    const staged = this.#host
      .stage(blobs)
      .catch(() => undefined)
      .then((ids) => {
        Object.assign(body, { staged: ids });
        held.isReady = true;
        for (const each of this.#takeHeld()) this.#admit(each);
      });
    this.idle = Promise.all([this.idle, staged]);
  }

  /** The tab is closing, so nothing can wait. */
  releaseAll(): void {
    for (const { body, done } of this.#takeHeld()) this.#host.release(body, done);
  }

  #admit(held: Held): void {
    const { body, done, isReady } = held;
    if (isReady && (this.#held.length === 0 || !topicsOf(body).some((topic) => this.#topics.has(topic)))) {
      this.#host.release(body, done);
      return;
    }
    this.#held.push(held);
    if (body.t === 'send') this.bytes += body.draft.size;
    for (const topic of topicsOf(body)) this.#topics.add(topic);
  }

  #takeHeld(): Held[] {
    this.#topics.clear();
    this.bytes = 0;
    return this.#held.splice(0);
  }
}
