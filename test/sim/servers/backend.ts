/** What the simulated servers have in common: logins, a file store, and the troubles that a handler can meet. */
import type { Note } from '../app/notes.ts';
import type { Context } from '../browser/device.ts';
import { Process } from '../process.ts';
import { realm } from '../scheduler.ts';
import type { World } from '../world.ts';
import type { Bot } from './bot.ts';

export const ACCOUNTS = ['ann', 'bob'];
export const CHANNELS = ['one', 'two'];
/** Each account's direct chat is with `cy`, who has no device, so the other account must never see it. */
export const directChat = (account: string) => `direct:${account}:cy`;

/** A socket, or an HTTP request that is still open. */
export interface Connection {
  readonly context: Context;
  /** Set if updates for this account come through it. */
  account: string | undefined;
  /** Bytes vanish in both directions. */
  silent: boolean;
  /** Both ends are told. */
  cut(): void;
}

export abstract class Backend {
  readonly connections = new Set<Connection>();
  process: Process;
  /** Present if messages can ask for a streamed reply. */
  bot: Bot | undefined;
  isUp = false;
  /** It runs a build that knows no notes. */
  isOld = false;
  /** Who uploaded each file that is still there. */
  readonly media = new Map<string, string>();
  /** How many of the next handlers or uploads meet each trouble. */
  readonly next = { retry: 0, wait: 0, reject: 0, throw: 0, slow: 0, uploadRetry: 0, uploadReject: 0 };
  /** A chat or list whose sends are all put off. */
  blockedLane: string | undefined;
  /** Older tokens have expired. */
  tokenSeries = 1;
  strangersPosted = false;
  /** The notes that took effect while a snapshot without them was on its way. */
  readonly newerThanSnapshot = new Set<string>();
  abstract readonly hasChat: boolean;
  abstract readonly hasUpdates: boolean;
  abstract readonly hasOpaqueCursor: boolean;
  /** An update says which send caused it. */
  abstract readonly namesSends: boolean;
  /** It may have forgotten a key by the time of a repeat. */
  abstract readonly forgetsKeys: boolean;
  protected readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** The app's transport. It runs in a worker. */
  abstract transport(): unknown;
  /** How a view's `load` runs one of `QUERIES`. It runs in a worker. */
  abstract ask(query: string, params: object, context): Promise<{ value; at? }>;
  /** These three run in the server's process. */
  abstract postNotes(account: string, notes: Note[]): void;
  abstract prune(): void;
  abstract disconnect(account: string): void;
  protected abstract boot(): Promise<void> | void;

  start(): void {
    this.process = new Process(this.world, 'server');
    this.process.setImmediate(async () => {
      await this.boot();
      this.isUp = true;
    });
  }

  crash(): void {
    this.isUp = false;
    this.process.kill();
  }

  /** Runs in the server's process, unless that is down. */
  run(action: () => unknown): void {
    this.process.setImmediate(() => this.isUp && action());
  }

  /** The app's `upload`. It runs in a worker. */
  readonly upload = async (blob, { account, signal, resume, remember, progress }) => {
    const { world } = this;
    const worker = realm.scope;
    if (resume) world.count('state: upload resumed');
    for (const loaded of resume ? [1000] : [500, 1000]) {
      await worker.sleep(world.random.spread(2, 1500));
      if (signal.aborted) throw signal.reason;
      if (worker.device.trouble.offline || this.#takes('uploadRetry')) throw new TypeError('Failed to fetch');
      if (this.#takes('uploadReject')) throw new Error('This file is not allowed.');
      progress(loaded);
      remember({ loaded });
    }
    const media = `${blob.name}/${worker.randomUUID()}`;
    this.media.set(media, account);
    return media;
  };

  protected authenticate(token: string | undefined, cookie: string | undefined): string | undefined {
    if (!token) return cookie;
    const [account, series] = token.split(':');
    return Number(series) === this.tokenSeries ? account : undefined;
  }

  /** What keeps a handler from succeeding, if anything does. */
  protected async meetTrouble(lane: string): Promise<string | undefined> {
    if (this.#takes('slow')) await this.process.sleep(this.world.random.spread(5, 9000));
    if (lane === this.blockedLane) return 'retry';
    return ['retry', 'wait', 'reject', 'throw'].find((trouble) => this.#takes(trouble));
  }

  #takes(trouble: string): boolean {
    if (this.next[trouble] === 0 || this.world.random.chance(0.3)) return false;
    this.next[trouble] -= 1;
    this.world.note(`state: handler or upload met ${trouble}`);
    return true;
  }
}
