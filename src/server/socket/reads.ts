import type { Json } from '../../protocol/json.ts';
import type { ClientFrame, WantedDifference } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { INTERNAL, isDeliberate, RATE_LIMITED, RejectError } from '../errors.ts';
import { AnswerTooLarge } from '../sizes.ts';
import type { Link } from './link.ts';

/** A client that has this much unread gets no more answers made for it. */
const MAX_UNREAD_LENGTH = 2 * 1024 * 1024;
/** Past this, a request's streams get no further slice unasked, which bounds what the client must hold. */
const MAX_AHEAD_LENGTH = 16 * 1024 * 1024;
/** Until the link has been measured: one round trip of 200 ms at 1 MB/s. */
const CATCH_UP_CREDIT = 192 * 1024;
/** A backlog that a chat shows whole may be rushed. */
const MAX_RUSH_UPDATES = 10_000;
const RUSH_CREDIT = 8 * 1024 * 1024;

type Frame<Kind> = Extract<ClientFrame, { t: Kind }>;
type ReadFrame = Frame<'difference' | 'differences' | 'query' | 'signal'>;
type Kind = Exclude<ReadFrame['t'], 'differences'>;

/**
 * Serves one socket's differences, queries and signals. Reads of a kind take turns, so one socket cannot fill the
 * database's pool, its signals keep their order, and a slow query holds up no difference.
 */
export class Reads {
  readonly #engine: Engine;
  readonly #link: Link;
  readonly #turns: Partial<Record<Kind, Promise<unknown>>> = {};
  readonly #isWanted = () => this.#link.isOpen;

  constructor(engine: Engine, link: Link) {
    this.#engine = engine;
    this.#link = link;
  }

  /** Never rejects. */
  async serve(account: string, frame: ReadFrame): Promise<void> {
    if (frame.t === 'signal') return this.#inTurn('signal', () => this.#relay(account, frame.data));
    try {
      if (frame.t === 'differences') await this.#catchUp(account, frame);
      else await this.#read(frame.t, account, MAX_UNREAD_LENGTH, () => this.#answer(account, frame));
    } catch (error) {
      if (!isDeliberate(error)) this.#engine.monitor.error('A read failed.', error, account);
      const { code, message } = isDeliberate(error) || error instanceof AnswerTooLarge ? error : INTERNAL;
      this.#link.send({ t: 'answer', id: frame.id, error: { code, message } });
    }
  }

  /** Resolves once the first piece of each catch-up so far has been sent. */
  begun(): Promise<unknown> | undefined {
    return this.#turns.difference;
  }

  #inTurn(kind: Kind, task: () => Promise<void>): Promise<void> {
    const turn = this.#turns[kind]?.then(task) ?? task();
    this.#turns[kind] = turn.catch(() => undefined);
    return turn;
  }

  /** Runs `task` in its turn, once no more than `unread` waits for the client. */
  #read(kind: Kind, account: string, unread: number, task: () => Promise<void>): Promise<void> {
    return this.#inTurn(kind, async () => {
      await this.#link.emptied(unread);
      if (!this.#link.isOpen) return;
      if (!this.#engine.rates.requests.take(account).granted)
        throw new RejectError(RATE_LIMITED.code, RATE_LIMITED.message);
      await task();
    });
  }

  async #answer(account: string, frame: Frame<'difference' | 'query'>): Promise<void> {
    const engine = this.#engine;
    const { json, at } =
      frame.t === 'query'
        ? await engine.query(account, frame, this.#isWanted)
        : { json: await engine.difference(account, frame, this.#isWanted), at: undefined };
    const fields = `${at ? `,"at":${JSON.stringify(at)}` : ''}${json ? `,"value":${json}` : ''}`;
    await this.#link.sendAnswer(`{"t":"answer","id":${frame.id}${fields}}`);
  }

  /** Sends piece after piece, as the link takes them. A stream with more to come goes to the end of the line. */
  async #catchUp(account: string, { id, wanted, rush }: Frame<'differences'>): Promise<void> {
    const link = this.#link;
    const line: WantedDifference[] = [...wanted];
    let credit: number | undefined;
    let sentLength = 0;
    const sendPiece = async () => {
      const found = await this.#engine.differences(account, line, this.#isWanted);
      const backlog = found.reduce((sum, each) => sum + each.backlog, 0);
      credit ??=
        rush && found.length === line.length && backlog <= MAX_RUSH_UPDATES ? RUSH_CREDIT : CATCH_UP_CREDIT;
      const items = found.map(({ json, next }) => {
        const { stream, cursor } = line.shift() as WantedDifference;
        const more = next && sentLength < MAX_AHEAD_LENGTH;
        if (more) line.push({ stream, cursor: next });
        return `${JSON.stringify({ stream, from: cursor?.pts, more }).slice(0, -1)},"value":${json}}`;
      });
      const text = `{"t":"differences","id":${id},"found":[${items.join()}]}`;
      sentLength += text.length;
      await link.sendBulk(text, credit);
    };
    while (line.length > 0 && link.isOpen) await this.#read('difference', account, 0, sendPiece);
    link.send({ t: 'answer', id });
  }

  async #relay(account: string, data: Json): Promise<void> {
    const engine = this.#engine;
    if (!this.#link.isOpen || !engine.rates.signals.take(account).granted) return;
    try {
      await engine.relay(account, data, this.#isWanted);
    } catch (error) {
      if (!isDeliberate(error)) engine.monitor.error('A signal handler failed.', error, account);
    }
  }
}
