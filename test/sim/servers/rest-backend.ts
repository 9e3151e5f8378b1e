/** Someone else's HTTP API for notes, with no tabpost in it. Each schedule draws how it behaves. */
import { type Note, QUERIES } from '../app/notes.ts';
import { streamKey } from '../checker/history.ts';
import type { Exchange, Reply } from '../network/fetch.ts';
import type { World } from '../world.ts';
import { Backend } from './backend.ts';
import { askRest, restTransport, STREAM } from './rest-transport.ts';

export const REST_TRAITS = {
  dedup: ['no dedup', 'short window', 'lasting keys'],
  scope: ['keys of the account', 'keys of the account', 'keys of the login'],
  /** As `sync.idempotent` does, as Stripe does, or as most servers do. */
  errors: ['rejections stored by generation', 'errors stored under the key', 'errors not stored'],
  source: ['event stream', 'event stream', 'long polling', 'long polling', 'no updates'],
  cursor: ['pts', 'opaque cursor'],
  echo: ['updates name their send', 'updates name their send', 'updates name no send'],
};
export type RestTraits = Record<keyof typeof REST_TRAITS, string>;

const WINDOWS_MS = { 'no dedup': 0, 'short window': 15_000, 'lasting keys': Infinity };
const HEARTBEAT_MS = 20_000;
const SLICE_UPDATES = 5;
const TAG = 'rest';

/** What is known of a key. It has no reply while its handler runs. */
interface Memo {
  at: number;
  generation: number;
  reply?: Reply;
}

interface Log {
  updates: { stream: string; pts: number; tag: string; data; randomId?: string }[];
  prunedTo: number;
  /** The open event streams and polls, each with what it does when there is news. */
  followers: Map<Exchange, () => void>;
}

const refusal = (status: number, code: string, headers?): Reply => ({
  status,
  headers,
  json: { code, message: 'Refused.' },
  proves: 'no effect',
});

export class RestBackend extends Backend {
  readonly hasChat = false;
  readonly hasUpdates: boolean;
  readonly hasOpaqueCursor: boolean;
  readonly namesSends: boolean;
  readonly forgetsKeys: boolean;
  readonly traits: RestTraits;
  readonly windowMs: number;
  readonly #memos = new Map<string, Memo>();
  readonly #logs = new Map<string, Log>();

  constructor(world: World, traits: RestTraits) {
    super(world);
    this.traits = traits;
    this.hasUpdates = traits.source !== 'no updates';
    this.hasOpaqueCursor = traits.cursor === 'opaque cursor';
    this.namesSends = traits.echo === 'updates name their send';
    this.windowMs = WINDOWS_MS[traits.dedup];
    this.forgetsKeys = this.windowMs < Infinity || traits.scope === 'keys of the login';
  }

  transport() {
    return restTransport(this.world.product, this.traits, this.windowMs);
  }

  ask(name: string, params: object, context) {
    return askRest(this.traits, name, params, context);
  }

  protected boot(): void {
    for (const [key, { reply }] of this.#memos) if (!reply) this.#memos.delete(key);
    for (const account of this.world.accounts) {
      const log = this.#logs.get(account) ?? { updates: [], prunedTo: 0 };
      this.#logs.set(account, { ...log, followers: new Map() });
    }
  }

  postNotes(account: string, notes: Note[]): void {
    for (const note of notes) this.#publish(account, note);
  }

  /** Call as a worker takes the snapshot at `pts`. */
  noteSnapshot(account: string, pts: number): void {
    for (const { data } of this.#logs.get(account).updates.slice(pts)) this.newerThanSnapshot.add(data.mark);
  }

  prune(): void {
    for (const log of this.#logs.values()) log.prunedTo = log.updates.length;
  }

  disconnect(account: string): void {
    for (const exchange of this.#logs.get(account).followers.keys()) exchange.cut();
  }

  async serve(exchange: Exchange): Promise<void> {
    const { method, path, query, headers, cookie } = exchange.request;
    if (method === 'HEAD' || method === 'OPTIONS') return exchange.reply({ status: 405 });
    const token = headers.get('authorization')?.replace('Bearer ', '');
    const account = this.authenticate(token, cookie);
    if (!account) return exchange.reply(refusal(401, 'unauthorized'));
    if (account !== headers.get('tabpost-account')) return exchange.reply(refusal(401, 'account-mismatch'));

    const since = query.has('since') ? Number(query.get('since')) : undefined;
    if (path === '/events') this.#stream(exchange, account, since);
    else if (path === '/poll') this.#poll(exchange, account, since);
    else if (path === '/difference') exchange.reply({ status: 200, json: this.#difference(account, since) });
    else if (path === '/query') exchange.reply({ status: 200, json: this.#query(account, query) });
    else if (this.isOld) exchange.reply({ status: 404, proves: 'no effect' });
    else exchange.reply(await this.#postOnce(exchange.request, account, token));
  }

  async #postOnce({ headers, json }, account: string, token: string | undefined): Promise<Reply> {
    const { world, traits } = this;
    if (this.windowMs === 0) return this.#post(account, json);
    const scope = traits.scope === 'keys of the login' ? (token ?? account) : account;
    const key = `${scope} ${headers.get('idempotency-key')}`;
    const generation = Number(headers.get('tabpost-generation'));
    const known = this.#memos.get(key);
    if (known && world.now - known.at < this.windowMs) {
      if (!known.reply) return { status: 409, json: { code: 'key-in-use' } };
      const isSuperseded =
        traits.errors === 'rejections stored by generation' &&
        known.reply.status !== 201 &&
        generation > known.generation;
      if (!isSuperseded) return this.#replay(known.reply);
    }

    const memo: Memo = { at: world.now, generation };
    this.#memos.set(key, memo);
    const reply = await this.#post(account, json);
    memo.reply = this.#toStore(reply);
    if (!memo.reply) this.#memos.delete(key);
    return memo.reply ?? reply;
  }

  #toStore(reply: Reply): Reply | undefined {
    const { errors } = this.traits;
    if (errors === 'rejections stored by generation' && reply.status === 422)
      return { ...reply, headers: { 'tabpost-outcome': 'stored' }, proves: 'no effect of the key' };
    const stored = errors === 'errors stored under the key' ? [201, 422, 500] : [201];
    return stored.includes(reply.status) ? reply : undefined;
  }

  #replay(reply: Reply): Reply {
    this.world.note(`state: stored ${reply.status} replayed`);
    const headers = { ...reply.headers, 'idempotent-replayed': 'true' };
    return { ...reply, headers, proves: reply.status === 422 ? 'no effect of the key' : undefined };
  }

  async #post(account: string, { randomId, note }): Promise<Reply> {
    const { random } = this.world;
    const trouble = await this.meetTrouble(note.list);
    if (trouble === 'retry') return { status: 503 };
    if (trouble === 'wait') return refusal(429, 'rate-limited', { 'retry-after': `${random.int(1, 5)}` });
    if (trouble === 'reject') return refusal(422, 'refused');
    // Only a server that stores the error can deduplicate a handler that threw after its effect.
    const keepsEffect = this.windowMs === 0 || this.traits.errors === 'errors stored under the key';
    if (trouble === 'throw' && !(keepsEffect && random.chance(0.5))) return { status: 500 };
    const pts = this.#publish(account, note, randomId);
    return trouble === 'throw' ? { status: 500 } : { status: 201, json: { id: note.mark, pts } };
  }

  #publish(account: string, note, randomId?: string): number {
    const { updates, followers } = this.#logs.get(account);
    const pts = updates.length + 1;
    const cursor = { pts, tag: TAG };
    // An opaque cursor reaches no subscriber, so the data tells the checker its place.
    const update = { stream: STREAM, ...cursor, data: { ...note, noteId: note.mark, cursor } };
    if (updates.some(({ data }) => data.mark === note.mark)) update.data.isRepeat = true;
    const isNamed = randomId && this.namesSends;
    updates.push(isNamed ? { ...update, randomId, result: { id: note.mark } } : update);
    this.world.history.record(streamKey(STREAM, account), update, TAG, randomId && account);
    for (const [exchange, tell] of followers) {
      if (exchange.isServed) tell();
      else followers.delete(exchange);
    }
    return pts;
  }

  #query(account: string, query: URLSearchParams) {
    const { updates } = this.#logs.get(account);
    const { name, ...params } = Object.fromEntries(query);
    const notes = updates.map(({ data }) => data).filter(({ list }) => list === params.list);
    return { value: QUERIES[name](notes, params), pts: updates.length };
  }

  #difference(account: string, since: number | undefined) {
    const { updates, prunedTo } = this.#logs.get(account);
    const head = updates.length;
    if (since === undefined || since < prunedTo) {
      const cursor = { pts: head, tag: TAG };
      const snapshot = updates.map(({ data }) => data);
      this.world.wire.offerSnapshot(snapshot, cursor);
      const confirmed = updates.flatMap(({ randomId, result }) => (randomId ? [{ randomId, result }] : []));
      return { type: 'tooLong', cursor, snapshot, confirmed };
    }
    if (since === head) return { type: 'empty' };
    const slice = updates.slice(since, since + SLICE_UPDATES);
    return { type: since + slice.length < head ? 'slice' : 'difference', updates: slice, head };
  }

  #poll(exchange: Exchange, account: string, since: number | undefined): void {
    const answer = () =>
      exchange.isServed && exchange.reply({ status: 200, json: this.#difference(account, since) });
    const { updates, followers } = this.#logs.get(account);
    exchange.account = account;
    followers.set(exchange, answer);
    this.process.setTimeout(answer, since === updates.length ? HEARTBEAT_MS : 0);
  }

  /** With pts it pushes only what is new, and leaves the rest to `/difference`. */
  #stream(exchange: Exchange, account: string, since: number | undefined): void {
    const { updates, followers } = this.#logs.get(account);
    const hasPts = this.traits.cursor === 'pts';
    let sent = hasPts ? updates.length : since;
    const emit = (news) => exchange.write(`data: ${JSON.stringify(news)}\n\n`);
    const tell = () => {
      while (sent !== updates.length) {
        const news = this.#difference(account, sent);
        sent = (news.cursor ?? news.updates.at(-1)).pts;
        emit(news);
      }
    };
    const beat = () => {
      if (!exchange.isServed) return;
      if (hasPts) emit({ type: 'head', cursor: { pts: sent } });
      else exchange.write(':\n\n');
      this.process.setTimeout(beat, HEARTBEAT_MS);
    };
    exchange.account = account;
    exchange.openStream();
    followers.set(exchange, tell);
    tell();
    beat();
  }
}
