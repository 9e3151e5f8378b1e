import { now } from '../../worker/clock.ts';
import type { Owner } from '../../worker/owner.ts';
import { type InspectorOptions, toRow } from './describe.ts';
import type { EntryRecord } from './entry-trace.ts';
import type { Leases } from './faults/leases.ts';
import type { EntryRow, Frame, LaneRow, Position } from './model.ts';
import { redactFailure, redactText } from './redact.ts';
import type { Trace } from './trace.ts';

/** Keeps one answer short enough for the owner, the page and the viewer to stay responsive. */
const MAX_ROWS = 2500;
const ESTIMATE_EVERY_MS = 5000;

/** Answers polls. It does nothing between them. */
export class Reporter {
  readonly #owner: Owner;
  readonly #trace: Trace;
  readonly #leases: Leases;
  readonly #options: InspectorOptions;
  #estimate: StorageEstimate = {};
  #estimatedAt = -Infinity;

  constructor(owner: Owner, trace: Trace, leases: Leases, options: InspectorOptions) {
    this.#owner = owner;
    this.#trace = trace;
    this.#leases = leases;
    this.#options = options;
  }

  frame(after: Position | undefined, viewer: string, tab: string): Frame {
    const owner = this.#owner;
    const trace = this.#trace;
    const { connection } = owner.backend;
    const { transport, build = location.href } = owner.options;
    trace.journal.catchUp();
    const { forgotten } = trace.entries;
    // An entry that was forgotten before the viewer saw it leave would stay in its list for ever.
    const fresh = after?.owner !== owner.id || after.left < forgotten;
    const seen = fresh ? 0 : after.version;
    const streams = trace.streams.since(seen);
    const changed = trace.entries.since(seen);
    const more = changed.length > MAX_ROWS;
    const records = changed.slice(0, MAX_ROWS);
    this.#refreshEstimate();
    return {
      now: now(),
      version: more ? (records.at(-1)?.version ?? seen) : trace.versions.latest,
      left: changed.slice(MAX_ROWS).reduce(earliestLeft, trace.entries.left + 1) - 1,
      fresh,
      more,
      entries: records.map((record) => this.#row(record)),
      forgotten,
      events: trace.log.since(seen),
      streams,
      lanes: this.#waitingLanes(),
      owner: {
        id: owner.id,
        account: owner.account,
        build: redactText(build),
        shared: 'onconnect' in globalThis,
        epoch: owner.database.epoch,
        startedAt: trace.startedAt,
        pipelined: !!transport.pipelined,
        cancels: !!transport.cancels,
      },
      connection: {
        state: connection.state,
        error: redactFailure(connection.error),
        trouble: connection.error ? undefined : redactFailure(owner.status.error),
        since: trace.changedAt,
        failures: connection.failures,
        reconnectAt: connection.deadline < Infinity ? connection.deadline : undefined,
        roundTripsMs: trace.roundTripsMs,
      },
      tabs: [...owner.tabs.attached.keys()],
      viewerTab: tab,
      storage: { outboxBytes: owner.outbox.bytes, usage: this.#estimate.usage, quota: this.#estimate.quota },
      faults: this.#leases.faults,
      leased: this.#leases.of(viewer),
    };
  }

  #row(record: EntryRecord): EntryRow {
    const { entry } = record;
    const flight = this.#owner.outbox.lanes.get(entry.lane)?.flying.get(entry);
    const flying = flight === 'first' || flight === 'repeat';
    return toRow(record, { flying, uploadedAt: this.#trace.uploadedAt.get(entry) }, this.#options);
  }

  #waitingLanes(): LaneRow[] {
    const { entries, lanes } = this.#owner.outbox;
    const names = new Set<string>();
    for (const entry of entries.values()) names.add(entry.lane);
    const time = now();
    return [...names].flatMap((name) => {
      const lane = lanes.get(name);
      const checking = lane?.flying.values().next().value === 'check';
      return lane && (checking || lane.retryAt > time) ? { lane: name, retryAt: lane.retryAt, checking } : [];
    });
  }

  #refreshEstimate(): void {
    if (now() - this.#estimatedAt < ESTIMATE_EVERY_MS) return;
    this.#estimatedAt = now();
    navigator.storage?.estimate().then(
      (estimate) => {
        this.#estimate = estimate;
      },
      // The figures are then left out.
      () => undefined,
    );
  }
}

function earliestLeft(earliest: number, record: EntryRecord): number {
  return Math.min(earliest, record.left ?? Infinity);
}
