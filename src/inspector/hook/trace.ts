import { type Entry, needsUpload } from '../../core/entry.ts';
import type { OutboxChanges } from '../../core/outbox.ts';
import type { Confirmation, Outcome } from '../../protocol/wire.ts';
import type { Link, LinkHost, Transport } from '../../transports/transport.ts';
import { now } from '../../worker/clock.ts';
import type { PluginHost } from '../../worker/plugins.ts';
import { EntryTrace } from './entry-trace.ts';
import { EventLog, type Logged } from './event-log.ts';
import { methodsOf } from './forward.ts';
import { Journal, weigh } from './journal.ts';
import type { ConfirmedBy } from './model.ts';
import { redactFailure } from './redact.ts';
import { StreamTrace } from './stream-trace.ts';
import { Versions } from './versions.ts';

const MAX_ROUND_TRIPS = 40;

/** Watches what passes between the owner and its link. It changes nothing, and sends nothing of its own. */
export class Trace {
  readonly versions = new Versions();
  readonly log = new EventLog(this.versions);
  readonly entries: EntryTrace;
  readonly streams: StreamTrace;
  readonly startedAt = now();
  readonly journal: Journal;
  readonly uploadedAt = new WeakMap<Entry, number>();
  /** When the connection last went up or down. */
  changedAt = now();
  /** Whether the latest link can fetch them. */
  hasDifferences = false;
  readonly #owner: PluginHost;
  #roundTrips: { at: number; ms: number }[] = [];
  #outage: Logged<'disconnected'> | undefined;

  constructor(owner: PluginHost) {
    this.#owner = owner;
    this.entries = new EntryTrace(owner.entries, this.versions, (at, ms) => this.#noteRoundTrip(at, ms));
    this.journal = new Journal(this.entries);
    this.streams = new StreamTrace(owner.streams, this.versions, this.log);
  }

  /** Oldest first. */
  get roundTripsMs(): number[] {
    return this.#roundTrips.map(({ ms }) => ms);
  }

  committed(changes: OutboxChanges): void {
    const { changed, removed } = changes;
    let bytes = 0;
    changed.forEach((entry) => {
      if (entry.files) this.#noteUpload(entry);
    });
    removed.forEach((_, entry) => {
      bytes += entry.size;
    });
    // The results of one batch are much alike.
    bytes += removed.size * weigh(removed.values().next().value?.result);
    this.journal.add({ t: 'committed', changes }, changed.size + removed.size, bytes);
    this.streams.committed();
  }

  open(host: LinkHost, open: Transport['open']): Link {
    host.signal.addEventListener('abort', () => this.#disconnected());
    const link = methodsOf(open(this.#watch(host)));
    const { difference, query } = link;
    this.hasDifferences = difference !== undefined;
    return {
      ...link,
      send: (attempts) => {
        this.journal.add({ t: 'attempted', randomIds: attempts.map(toRandomId) }, attempts.length);
        return link.send(attempts);
      },
      difference:
        difference &&
        (async (stream, cursor, brief) => {
          const answer = await this.streams.fetch(
            stream,
            cursor,
            this.#timed(difference(stream, cursor, brief)),
          );
          if ('updates' in answer) this.#confirmed(answer.updates, 'difference');
          if (answer.type === 'tooLong') this.#confirmed(answer.confirmed ?? [], 'difference');
          return answer;
        }),
      query: query && ((...args) => this.#timed(query(...args))),
    };
  }

  #watch(host: LinkHost): LinkHost {
    const { streams } = this;
    const { signal } = host;
    return {
      ...host,
      ready: (behind) => {
        if (signal.aborted) return;
        host.ready(behind);
        streams.heard(behind ?? {});
        this.changedAt = now();
        this.#outage = undefined;
        this.log.add({ kind: 'connected' });
      },
      outcomes: (outcomes) => {
        if (!signal.aborted) this.#answered(outcomes);
        host.outcomes(outcomes);
      },
      acknowledge: (randomId, result) => {
        if (!signal.aborted) this.#confirmed([{ randomId }], 'acknowledge');
        host.acknowledge(randomId, result);
      },
      updates: (updates) => {
        if (signal.aborted) return;
        host.updates(updates);
        this.#confirmed(updates, 'update');
        streams.pushed(updates);
      },
      append: (stream, updates, cursor) => {
        if (!signal.aborted) this.#confirmed(updates, 'update');
        host.append(stream, updates, cursor);
      },
      heads: (heads) => {
        host.heads(heads);
        if (!signal.aborted) streams.heard(heads);
      },
    };
  }

  #answered(outcomes: Outcome[]): void {
    const [first] = outcomes;
    const bytes = first?.status === 'sent' ? outcomes.length * weigh(first.result) : 0;
    this.journal.add({ t: 'answered', outcomes }, outcomes.length, bytes);
    for (const { randomId } of outcomes.filter((outcome) => outcome.status === 'sent' && outcome.repeat)) {
      this.log.add({ kind: 'repeat', randomId, lane: this.#owner.entries.get(randomId)?.lane ?? '' });
    }
  }

  #confirmed(confirmations: Partial<Confirmation>[], by: ConfirmedBy): void {
    const randomIds = confirmations.map(toRandomId).filter(Boolean);
    this.journal.add({ t: 'confirmed', randomIds, by }, randomIds.length);
  }

  #noteUpload(entry: Entry): void {
    if (needsUpload(entry)) this.uploadedAt.delete(entry);
    else if (!this.uploadedAt.has(entry)) this.uploadedAt.set(entry, now());
  }

  #disconnected(): void {
    const error = redactFailure(this.#owner.connection().error);
    const outage = this.#outage;
    if (!outage) {
      this.changedAt = now();
      this.journal.add({ t: 'interrupted' }, 1);
    }
    if (outage && outage.error?.code === error?.code) this.log.end(outage, { times: outage.times + 1 });
    else this.#outage = this.log.add({ kind: 'disconnected', error, times: 1 });
  }

  async #timed<Value>(request: Promise<Value>): Promise<Value> {
    const askedAt = now();
    const value = await request;
    this.#noteRoundTrip(now(), now() - askedAt);
    return value;
  }

  /** Those of sends come late, when the journal is read. */
  #noteRoundTrip(at: number, ms: number): void {
    this.#roundTrips = [...this.#roundTrips, { at, ms }].sort((a, b) => a.at - b.at).slice(-MAX_ROUND_TRIPS);
  }
}

function toRandomId({ randomId = '' }: Partial<Confirmation>): string {
  return randomId;
}
