import type { Entry } from '../core/entry.ts';
import type { Work } from '../core/lanes.ts';
import type { Outbox } from '../core/outbox.ts';
import type { Sequencer } from '../core/sequencer.ts';
import type { Streams } from '../core/streams.ts';
import { isChannel } from '../protocol/channels.ts';
import { TabpostError, toFailure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { Confirmation, Cursor, Difference, Outcome, Update } from '../protocol/wire.ts';
import type { Database } from '../storage/database.ts';
import type { Link, LinkHost, QueryPlace, Transport } from '../transports/transport.ts';
import { now } from './clock.ts';
import { Connection, type Lifecycle } from './connection.ts';
import type { Tabs } from './tabs.ts';
import type { Tokens } from './tokens.ts';
import type { Views } from './views.ts';

/** Fetching runs ahead of the disk by this many updates, so that many small differences share a transaction. */
const MAX_UNSTORED = 1000;
/** With more streams than this, a new channel that no view shows starts from a brief snapshot. */
const MANY_STREAMS = 32;
/** After this many confirmations at once, the rest of their burst has this long to come and share their transaction. */
const MIN_BURST = 64;
const BURST_MS = 40;

interface BackendHost {
  readonly account: string;
  readonly signal: AbortSignal;
  readonly options: { transport: Pick<Transport, 'echo'> };
  readonly database: Pick<Database, 'device' | 'epoch'>;
  readonly outbox: Outbox;
  readonly streams: Streams;
  readonly views: Pick<Views, 'streams' | 'wake' | 'noteGap' | 'echoes'>;
  readonly tabs: Pick<Tabs, 'broadcast'>;
  readonly tokens: Tokens;
  read(task: () => void): Promise<void>;
  turn(): void;
  wake(): void;
}

/** Carries the outbox's and the streams' requests to the link, and the link's news back to them. */
export class Backend {
  readonly connection: Connection;
  /** Whether the transport's updates may carry pts, as its latest link showed. */
  hasPts = true;
  readonly #owner: BackendHost;
  /** The present link's. */
  #lifecycle: Lifecycle | undefined;
  /** Set while the rest of a burst's confirmations is awaited. */
  #burstTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(owner: BackendHost, open: Transport['open']) {
    this.#owner = owner;
    // Their streams may have no stored cursor yet, and an untracked stream counts as having nothing to come.
    this.#expectUpdates(owner.outbox.confirmed);
    this.connection = new Connection(owner.signal, {
      open: (lifecycle) => {
        this.#lifecycle = lifecycle;
        const link = open(this.#host(lifecycle));
        this.hasPts = link.difference !== undefined;
        return link;
      },
      opening: async () => {
        owner.streams.anticipate(owner.views.streams(), now());
        owner.views.wake();
        owner.wake();
        // The turn hands over the attempts, and the loads that it starts ask within the same task.
        await owner.read(() => undefined);
        await new Promise((resolve) => setTimeout(resolve));
      },
      ready: (behind) => {
        owner.streams.resume(behind, now());
        this.#expectUpdates(owner.outbox.confirmed);
        if (!this.hasPts && Object.keys(this.resumable()).length === 0) owner.views.noteGap();
        owner.views.wake();
        owner.wake();
      },
      changed: () => owner.turn(),
      lost: () => {
        if (this.connection.state === 'unauthorized') owner.tokens.refuse();
        owner.outbox.lanes.rewind();
        owner.streams.interrupt();
        owner.turn();
      },
    });
  }

  /** The cursors from which the source can replay what is missed. */
  resumable(): Record<string, Cursor> {
    const cursors = Object.entries(this.#owner.streams.cursors());
    return Object.fromEntries(cursors.filter(([, { tag }]) => tag || this.hasPts));
  }

  /** Starts the differences that are due, and returns when the next one is. */
  fetch(): number {
    const { link } = this.connection;
    if (!link?.difference) return Infinity;
    const { streams, views } = this.#owner;
    const { due, deadline } = streams.takeFetches(now(), views.streams(), link.fetchLimit?.());
    const shown = streams.all.size > MANY_STREAMS && due.length > 0 ? new Set(views.streams()) : undefined;
    for (const [stream, sequencer] of due) {
      const isBrief = !sequencer.cursor && isChannel(stream) && shown?.has(stream) === false;
      void this.#fetch(link, stream, sequencer, isBrief);
    }
    return deadline;
  }

  /** Waits for one try at connecting, if need be. */
  async query(name: string, params: Json, place?: QueryPlace): Promise<Json> {
    if (!this.connection.link) this.connection.nudge();
    this.#owner.turn();
    const link = await this.connection.whenReady();
    const query = link.query?.bind(link);
    if (!query) throw new TabpostError('no-queries', 'This transport has no `query`.');
    return this.#owner.tokens.run(() => query(name, params, place));
  }

  /** Call once the attempts are stored. Work taken for an earlier link is dropped: its lanes have rewound. */
  dispatch(link: Link | undefined, { attempts, checks, first }: Work): void {
    const lifecycle = this.#lifecycle;
    const { outbox } = this.#owner;
    if (!link || link !== this.connection.link || !lifecycle) {
      outbox.recall(first);
      if (first.length > 0) this.#owner.turn();
      return;
    }
    const broken = (error: unknown) => lifecycle.lost(toFailure(error, 'transport-failed'));
    const run = async (task: () => unknown) => task();

    if (attempts.length > 0) run(() => link.send(attempts)).catch(broken);
    for (const attempt of checks) {
      run(async () => {
        const outcome = await link.check?.(attempt);
        const entry = outbox.entries.get(attempt.randomId);
        if (lifecycle.signal.aborted || !entry) return;
        if (outcome) this.#takeOutcomes([outcome]);
        else outbox.lanes.passedCheck(entry);
        this.#owner.turn();
      }).catch(broken);
    }
  }

  #host(lifecycle: Lifecycle): LinkHost {
    const owner = this.#owner;
    const { streams, database } = owner;
    const event =
      <Args extends unknown[]>(handle: (...args: Args) => void) =>
      (...args: Args) => {
        if (lifecycle.signal.aborted) return;
        handle(...args);
        this.#turnAfterBurst();
      };
    return {
      ...lifecycle,
      account: owner.account,
      device: database.device,
      epoch: database.epoch,
      token: (refresh) => owner.tokens.get(refresh),
      cursors: () => streams.cursors(),
      outcomes: event((outcomes) => this.#takeOutcomes(outcomes)),
      acknowledge: event((randomId, result) => this.#confirm([{ randomId, result }])),
      trouble: event((error) => this.connection.noteTrouble(error)),
      dedupScope: event((scope) => {
        owner.outbox.dedupScope = scope;
      }),
      wake: event(() => owner.wake()),
      updates: event((updates) => {
        streams.push(updates, now());
        this.#confirmByUpdates(updates);
      }),
      heads: event((heads) => {
        for (const [stream, pts] of Object.entries(heads)) streams.hint(stream, pts, now(), 'heartbeat');
      }),
      append: event((stream, updates, cursor = '') =>
        this.#confirmByUpdates(streams.append(stream, updates, cursor)),
      ),
      reset: event((stream, cursor, snapshot = []) => {
        streams.append(stream, [], cursor, snapshot);
        this.#takeSnapshot([]);
      }),
      signalled: event((data) => owner.tabs.broadcast({ t: 'signal', data })),
    };
  }

  #turnAfterBurst(): void {
    if (!this.#burstTimer || !this.#owner.outbox.lanes.busy) this.#endBurst();
  }

  #endBurst(): void {
    clearTimeout(this.#burstTimer);
    this.#burstTimer = undefined;
    this.#owner.turn();
  }

  async #fetch(link: Link, stream: string, sequencer: Sequencer, isBrief: boolean): Promise<void> {
    const { outbox, streams } = this.#owner;
    const confirmedBefore = [...outbox.confirmed].filter(({ at }) => at?.stream === stream);
    // A further slice may have been read before this asks for it.
    const isFresh = sequencer.reason !== 'slice';
    let difference: Difference | undefined;
    try {
      difference = await link.difference?.(stream, sequencer.cursor, isBrief);
    } catch {
      // Shown as `stalled`, and asked for again below.
    }
    if (link === this.connection.link && streams.all.get(stream) === sequencer) {
      if (difference) streams.finishFetch(stream, difference, now(), Math.random());
      else sequencer.failFetch(now(), Math.random());
      if (difference && 'updates' in difference) this.#confirmByUpdates(difference.updates);
      if (difference?.type === 'tooLong') this.#takeSnapshot(difference.confirmed ?? []);
      // The server has told all that it has, so no update is still to come for these, whatever their pts.
      if (difference && difference.type !== 'slice' && isFresh)
        for (const entry of confirmedBefore) outbox.release(entry);
      else this.#expectUpdates(confirmedBefore);
    }
    if (difference?.type === 'slice' && streams.unstored < MAX_UNSTORED) this.fetch();
    this.#owner.turn();
  }

  /**
   * A snapshot stands for the updates before it, so an entry that waits for its own would wait in vain. It goes now,
   * since a new link may put the stream in doubt again before the next turn.
   */
  #takeSnapshot(confirmations: Confirmation[]): void {
    const { outbox, streams, views } = this.#owner;
    this.#confirm(confirmations);
    for (const entry of outbox.confirmed) {
      if (entry.at && streams.awaits(entry.at)) continue;
      views.echoes.skip(entry);
      outbox.release(entry);
    }
    views.echoes.noteGap();
  }

  #takeOutcomes(outcomes: Outcome[]): void {
    const { outbox, streams, options } = this.#owner;
    const sent = outcomes.filter((outcome) => outcome.status === 'sent');
    for (const { randomId, at, repeat } of options.transport.echo === 'at' ? sent : []) {
      // Its update would have confirmed it. So a cursor that has passed it is from a history that the server has lost.
      const isNews = !repeat && (outbox.entries.get(randomId)?.state ?? 'sent') !== 'sent';
      if (isNews && at && streams.all.has(at.stream) && !streams.awaits(at))
        streams.doubt(at.stream, now(), 'reply');
    }
    this.#confirm(sent);
    for (const outcome of outcomes) {
      if (outcome.status !== 'sent') outbox.answer(outcome, now(), Math.random());
    }
  }

  #confirmByUpdates(updates: Update[]): void {
    const { outbox, options } = this.#owner;
    if (outbox.entries.size === 0) return;
    const confirmations: (Confirmation & Pick<Entry, 'at'>)[] = [];
    for (const { randomId, result, stream, pts } of updates) {
      if (!randomId) continue;
      const at = { stream, pts };
      // With `at`, the update is all the reply that a send gets.
      if (result === undefined && options.transport.echo !== 'at') outbox.witness(randomId, at, now());
      else confirmations.push({ randomId, result, at });
    }
    this.#confirm(confirmations);
  }

  /** Tabs are told before the confirmation is stored: it is a fact of the server, not of the disk. */
  #confirm(confirmations: (Partial<Confirmation> & Pick<Entry, 'at'>)[]): void {
    const confirmed: Entry[] = [];
    for (const { randomId, result, at } of confirmations) {
      const entry = randomId && this.#owner.outbox.confirm(randomId, result, at);
      if (entry) confirmed.push(entry);
    }
    this.#expectUpdates(confirmed);
    if (confirmed.length >= MIN_BURST) this.#burstTimer ??= setTimeout(() => this.#endBurst(), BURST_MS);
    if (confirmed.length > 0)
      this.#owner.tabs.broadcast({
        t: 'sent',
        sent: confirmed.map(({ randomId, result }) => [randomId, result]),
      });
  }

  #expectUpdates(confirmed: Iterable<Entry>): void {
    const time = now();
    for (const { at } of confirmed) if (at) this.#owner.streams.hint(at.stream, at.pts, time, 'reply');
  }
}
