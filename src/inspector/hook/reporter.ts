import { now } from '../../worker/clock.ts';
import type { PluginHost } from '../../worker/plugins.ts';
import { type InspectorOptions, toRow } from './describe.ts';
import type { EntryRecord } from './entry-trace.ts';
import type { Simulator } from './faults/simulator.ts';
import type { EntryRow, Frame, LaneRow, Position } from './model.ts';
import { redactFailure, redactText } from './redact.ts';
import type { Trace } from './trace.ts';
import { ViewRows } from './view-rows.ts';

/** Keeps one answer short enough for the owner, the page and the viewer to stay responsive. */
const MAX_ROWS = 2500;
const ESTIMATE_EVERY_MS = 5000;

/** Answers polls. It does nothing between them. */
export class Reporter {
  readonly #owner: PluginHost;
  readonly #trace: Trace;
  readonly #simulator: Simulator;
  readonly #views: ViewRows;
  readonly #options: InspectorOptions;
  #estimate: StorageEstimate = {};
  #estimatedAt = -Infinity;

  constructor(owner: PluginHost, trace: Trace, simulator: Simulator, options: InspectorOptions) {
    this.#owner = owner;
    this.#trace = trace;
    this.#simulator = simulator;
    this.#views = new ViewRows(owner);
    this.#options = options;
  }

  frame(after: Position | undefined, viewer: string, tab: string): Frame {
    const owner = this.#owner;
    const trace = this.#trace;
    const connection = owner.connection();
    const status = owner.status();
    const { leases, holds } = this.#simulator;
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
      views: this.#views.list(),
      lanes: this.#waitingLanes(),
      owner: {
        id: owner.id,
        account: owner.account,
        build: redactText(build),
        shared: 'onconnect' in globalThis,
        epoch: owner.epoch,
        startedAt: trace.startedAt,
        pipelined: !!transport.pipelined,
        cancels: !!transport.cancels,
      },
      connection: {
        state: connection.state,
        error: redactFailure(connection.error),
        trouble: connection.error ? undefined : redactFailure(status.error),
        since: trace.changedAt,
        failures: connection.failures,
        reconnectAt: connection.deadline < Infinity ? connection.deadline : undefined,
        roundTripsMs: trace.roundTripsMs,
      },
      tabs: [...owner.tabs],
      viewerTab: tab,
      storage: { outboxBytes: status.bytes, usage: this.#estimate.usage, quota: this.#estimate.quota },
      faults: leases.faults,
      leased: leases.of(viewer),
      holds,
    };
  }

  #row(record: EntryRecord): EntryRow {
    const { entry } = record;
    const flight = this.#owner.lane(entry.lane)?.flying.get(entry);
    const flying = flight === 'first' || flight === 'repeat';
    return toRow(record, { flying, uploadedAt: this.#trace.uploadedAt.get(entry) }, this.#options);
  }

  #waitingLanes(): LaneRow[] {
    const names = new Set<string>();
    for (const entry of this.#owner.entries.values()) names.add(entry.lane);
    return [...names].flatMap((lane) => {
      const wait = this.#owner.lane(lane)?.wait;
      if (!wait || wait.reason === 'connection') return [];
      return { lane, randomId: wait.entry.randomId, reason: wait.reason, until: wait.until };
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
