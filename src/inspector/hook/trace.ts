import type { OutboxChanges } from '../../core/outbox.ts';
import type { Link, LinkHost, Transport } from '../../transports/transport.ts';
import { now } from '../../worker/clock.ts';
import type { Owner } from '../../worker/owner.ts';
import { EntryTrace } from './entry-trace.ts';
import { EventLog, type Logged } from './event-log.ts';
import { methodsOf } from './forward.ts';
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
  readonly roundTripsMs: number[] = [];
  /** When the connection last went up or down. */
  changedAt = now();
  readonly #owner: Owner;
  #outage: Logged<'disconnected'> | undefined;

  constructor(owner: Owner) {
    this.#owner = owner;
    this.entries = new EntryTrace(owner.outbox, this.versions, this.log);
    this.streams = new StreamTrace(owner.streams, this.versions, this.log);
  }

  committed(changes: OutboxChanges): void {
    this.entries.committed(changes);
    this.streams.committed();
  }

  open(host: LinkHost, open: Transport['open']): Link {
    host.signal.addEventListener('abort', () => this.#disconnected());
    const link = methodsOf(open(this.#watch(host)));
    const { difference, query } = link;
    return {
      ...link,
      send: (attempts) => {
        this.entries.attempted(attempts);
        return link.send(attempts);
      },
      difference:
        difference &&
        (async (stream, cursor) => {
          const answer = await this.streams.fetch(stream, cursor, this.#timed(difference(stream, cursor)));
          if ('updates' in answer) this.entries.confirmed(answer.updates, 'difference');
          if (answer.type === 'tooLong') this.entries.confirmed(answer.confirmed ?? [], 'difference');
          return answer;
        }),
      query: query && ((name, params) => this.#timed(query(name, params))),
    };
  }

  #watch(host: LinkHost): LinkHost {
    const { entries, streams } = this;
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
        if (!signal.aborted) this.#noteRoundTrip(entries.answered(outcomes));
        host.outcomes(outcomes);
      },
      acknowledge: (randomId, result) => {
        if (!signal.aborted) entries.confirmed([{ randomId }], 'acknowledge');
        host.acknowledge(randomId, result);
      },
      updates: (updates) => {
        if (signal.aborted) return;
        host.updates(updates);
        entries.confirmed(updates, 'update');
        streams.pushed(updates);
      },
      append: (stream, updates, cursor) => {
        if (!signal.aborted) entries.confirmed(updates, 'update');
        host.append(stream, updates, cursor);
      },
      heads: (heads) => {
        host.heads(heads);
        if (!signal.aborted) streams.heard(heads);
      },
    };
  }

  #disconnected(): void {
    const error = redactFailure(this.#owner.exchange.connection.error);
    const outage = this.#outage;
    if (!outage) {
      this.changedAt = now();
      this.entries.interrupted();
    }
    if (outage && outage.error?.code === error?.code) this.log.end(outage, { times: outage.times + 1 });
    else this.#outage = this.log.add({ kind: 'disconnected', error, times: 1 });
  }

  async #timed<Value>(request: Promise<Value>): Promise<Value> {
    const askedAt = now();
    const value = await request;
    this.#noteRoundTrip(now() - askedAt);
    return value;
  }

  #noteRoundTrip(ms: number): void {
    if (ms < Infinity && this.roundTripsMs.push(ms) > MAX_ROUND_TRIPS) this.roundTripsMs.shift();
  }
}
