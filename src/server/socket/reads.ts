import type { Json } from '../../protocol/json.ts';
import type { ClientFrame } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { INTERNAL, isDeliberate, RATE_LIMITED } from '../errors.ts';
import { toJson } from '../write/step.ts';
import type { Link } from './link.ts';

const MAX_SLICE_SCALE = 4;
/** With less room than this for each step of scale, a slice could get its own socket closed as a slow reader. */
const BUFFER_BYTES_PER_SCALE = 4 * 1024 * 1024;

type ReadFrame = Extract<ClientFrame, { t: 'difference' | 'query' | 'signal' }>;

/**
 * Serves one socket's differences, queries and signals. Frames of a kind take turns, so one socket cannot fill the
 * database's pool, its signals keep their order, and a slow query holds up no difference.
 */
export class Reads {
  readonly #engine: Engine;
  readonly #link: Link;
  readonly #turns: Partial<Record<ReadFrame['t'], Promise<void>>> = {};

  constructor(engine: Engine, link: Link) {
    this.#engine = engine;
    this.#link = link;
  }

  /** Never rejects. */
  async serve(account: string, frame: ReadFrame): Promise<void> {
    const before = this.#turns[frame.t];
    const turn = before ? before.then(() => this.#run(account, frame)) : this.#run(account, frame);
    this.#turns[frame.t] = turn;
    await turn;
  }

  async #run(account: string, frame: ReadFrame): Promise<void> {
    const engine = this.#engine;
    if (!this.#link.isOpen) return;
    switch (frame.t) {
      case 'difference': {
        const { stream, cursor } = frame;
        const room = Math.floor(engine.limits.maxBufferedBytes / BUFFER_BYTES_PER_SCALE);
        const scale = Math.min(frame.scale ?? 1, MAX_SLICE_SCALE, room) || 1;
        return this.#answer(
          account,
          frame.id,
          () => engine.difference({ account, stream, cursor, scale }),
          scale > 1,
        );
      }
      case 'query':
        return this.#answer(account, frame.id, async () => {
          const value = await engine.read((sql) =>
            engine.router.query({ account, sql }, frame.name, frame.params),
          );
          return toJson(value ?? null);
        });
      case 'signal':
        return this.#relay(account, frame.data);
    }
  }

  async #answer(
    account: string,
    id: number,
    readJson: () => Promise<string>,
    isFastLink = false,
  ): Promise<void> {
    const { rates, monitor } = this.#engine;
    if (!rates.requests.take(account).granted)
      return this.#link.send({ t: 'answer', id, error: RATE_LIMITED });
    try {
      this.#link.sendText(`{"t":"answer","id":${id},"value":${await readJson()}}`, isFastLink);
    } catch (error) {
      if (!isDeliberate(error)) monitor.error('A read failed.', error, account);
      const { code, message } = isDeliberate(error) ? error : INTERNAL;
      this.#link.send({ t: 'answer', id, error: { code, message } });
    }
  }

  async #relay(account: string, data: Json): Promise<void> {
    const engine = this.#engine;
    if (!engine.rates.signals.take(account).granted) return;
    try {
      await engine.read((sql) =>
        engine.router.signal({ account, sql, signal: engine.signal.bind(engine) }, data),
      );
    } catch (error) {
      if (!isDeliberate(error)) engine.monitor.error('A signal handler failed.', error, account);
    }
  }
}
