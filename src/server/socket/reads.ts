import type { Json } from '../../protocol/json.ts';
import type { ClientFrame } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { INTERNAL, isDeliberate, RATE_LIMITED } from '../errors.ts';
import { AnswerTooLarge } from '../sizes.ts';
import type { Link } from './link.ts';

const MAX_SLICE_SCALE = 4;
/** With less room than this for each step of scale, a slice could get its own socket closed as a slow reader. */
const BUFFER_BYTES_PER_SCALE = 4 * 1024 * 1024;

type ReadFrame = Extract<ClientFrame, { t: 'difference' | 'query' | 'signal' }>;
/** Gives an answer's fields, as JSON without braces. */
type ReadFields = (isWanted: () => boolean) => Promise<string>;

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
    if (frame.t === 'signal') return this.#relay(account, frame.data);
    // A client that has stopped reading gets no more answers made for it.
    await this.#link.emptied();
    if (frame.t === 'query') {
      return this.#answer(account, frame.id, async (isWanted) => {
        const { json, at } = await engine.query(account, frame, isWanted);
        return at ? `"at":${JSON.stringify(at)},"value":${json}` : `"value":${json}`;
      });
    }
    const { stream, cursor } = frame;
    const room = Math.floor(engine.limits.maxBufferedBytes / BUFFER_BYTES_PER_SCALE);
    const scale = Math.min(frame.scale ?? 1, MAX_SLICE_SCALE, room) || 1;
    const read: ReadFields = async (isWanted) =>
      `"value":${await engine.difference({ account, stream, cursor, scale }, isWanted)}`;
    return this.#answer(account, frame.id, read, scale > 1);
  }

  async #answer(account: string, id: number, read: ReadFields, isFastLink = false): Promise<void> {
    const { rates, monitor } = this.#engine;
    const link = this.#link;
    if (!link.isOpen) return;
    if (!rates.requests.take(account).granted) return link.send({ t: 'answer', id, error: RATE_LIMITED });
    try {
      link.sendText(`{"t":"answer","id":${id},${await read(() => link.isOpen)}}`, isFastLink);
    } catch (error) {
      if (!isDeliberate(error)) monitor.error('A read failed.', error, account);
      const { code, message } = isDeliberate(error) || error instanceof AnswerTooLarge ? error : INTERNAL;
      link.send({ t: 'answer', id, error: { code, message } });
    }
  }

  async #relay(account: string, data: Json): Promise<void> {
    const engine = this.#engine;
    if (!this.#link.isOpen || !engine.rates.signals.take(account).granted) return;
    try {
      await engine.relay(account, data, () => this.#link.isOpen);
    } catch (error) {
      if (!isDeliberate(error)) engine.monitor.error('A signal handler failed.', error, account);
    }
  }
}
