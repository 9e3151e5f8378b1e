import type { Client } from '../../client/index.ts';
import { Listeners } from '../../client/listeners.ts';
import { type Failure, toFailure } from '../../protocol/errors.ts';
import { randomId } from '../../protocol/names.ts';
import { carryFaults, RELOAD_MS, takeCarriedFaults } from './carried-faults.ts';
import {
  type Action,
  type EntryDetail,
  type EntryRow,
  type Faults,
  type Frame,
  MAX_EVENTS,
  NO_FAULTS,
  PLUGIN_NAME,
  type Position,
  type Request,
  type RequestBody,
  type StreamRow,
  type Summary,
  type TraceEvent,
} from './model.ts';

const POLL_MS = 200;

export interface Snapshot extends Summary {
  /** In sending order, the recently settled included. The array changes only when a row does. */
  entries: readonly EntryRow[];
  streams: readonly StreamRow[];
  /** Oldest first. */
  events: readonly TraceEvent[];
}

export interface SourceState {
  /** Absent until the first answer. */
  snapshot?: Snapshot;
  /** Why the last poll failed. The source keeps trying. */
  error?: Failure;
  /** The faults in force, with this source's own changes shown at once. */
  faults: Faults;
}

/** Carries a request to the plugin. */
export type Channel = (request: Request) => Promise<unknown>;
export type Inspectable = Pick<Client, 'account' | 'status' | 'callPlugin'>;

export interface InspectOptions {
  /** Its faults hold across a reload, if the next page subscribes at once. They then outlive their tab by 3 s. */
  acrossReloads?: boolean;
}

/** A live view of the client's owner, which needs the `inspector()` plugin. */
export function inspect(client: Inspectable, { acrossReloads }: InspectOptions = {}): Source {
  const lingerMs = acrossReloads ? RELOAD_MS : 0;
  const channel: Channel = (request) => client.callPlugin(PLUGIN_NAME, { ...request, lingerMs });
  return new Source(channel, acrossReloads ? `page:${client.account}` : undefined);
}

/** Polls the owner while it has subscribers. Its faults end with its last subscriber, or with its tab. */
export class Source {
  readonly #channel: Channel;
  readonly #carriedAs: string | undefined;
  #viewer = randomId();
  readonly #listeners = new Listeners();
  #state: SourceState = { faults: NO_FAULTS };
  #subscribers = 0;
  #polling = false;
  #pollNow: (() => void) | undefined;
  #position: Position | undefined;
  readonly #rows = new Map<string, EntryRow>();
  readonly #events = new Map<number, TraceEvent>();
  #forgotten = 0;
  /** Set again whenever the owner turns out not to have them, as after its death. */
  #leased: Partial<Faults> | undefined;
  /** Counts the starts and ends of fault changes. A frame that overlaps one may be stale about the faults. */
  #faultEdits = 0;
  #openEdits = 0;

  /** With `carriedAs`, it takes over the faults that a source of that name had before the page was reloaded. */
  constructor(channel: Channel, carriedAs?: string) {
    this.#channel = channel;
    this.#carriedAs = carriedAs;
  }

  /** An immutable snapshot. */
  get state(): SourceState {
    return this.#state;
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    const remove = this.#listeners.add(listener);
    let subscribed = true;
    this.#subscribers += 1;
    if (!this.#polling) void this.#run();
    return () => {
      if (subscribed) this.#subscribers -= 1;
      subscribed = false;
      remove();
      // Deferred, because React resubscribes within one task.
      if (this.#subscribers === 0) queueMicrotask(() => this.#subscribers === 0 && this.#stop());
    };
  };

  /** Resolves once the change is stored. */
  async act(action: Action): Promise<void> {
    await this.#ask(action);
    this.#pollNow?.();
  }

  /** Payloads and results, without credentials. An entry that is no longer kept is left out. */
  async details(randomIds: string[]): Promise<EntryDetail[]> {
    return (await this.#ask({ t: 'details', randomIds })) as EntryDetail[];
  }

  /** Changes the named faults, for every tab of the account. Resolves once they are in force. */
  async setFaults(faults: Partial<Faults>): Promise<void> {
    const before = this.#leased;
    this.#leased = { ...before, ...faults };
    this.#publish({ faults: { ...this.#state.faults, ...faults } });
    await this.#editFaults({ t: 'faults', faults }).catch((error) => {
      this.#leased = before;
      throw error;
    });
  }

  /** Ends the faults that this source set. */
  async releaseFaults(): Promise<void> {
    if (!this.#leased) return;
    this.#leased = undefined;
    await this.#editFaults({ t: 'release' });
  }

  #stop(): void {
    // If this fails, the owner or the tab is gone, and the faults with it.
    this.releaseFaults().catch(() => undefined);
    this.#pollNow?.();
  }

  #ask(body: RequestBody): Promise<unknown> {
    return this.#channel({ ...body, viewer: this.#viewer });
  }

  async #editFaults(body: RequestBody): Promise<void> {
    this.#faultEdits += 1;
    this.#openEdits += 1;
    try {
      await this.#ask(body);
    } finally {
      this.#faultEdits += 1;
      this.#openEdits -= 1;
      this.#pollNow?.();
    }
  }

  async #run(): Promise<void> {
    this.#polling = true;
    const stopCarrying = this.#carriedAs === undefined ? undefined : this.#carry(this.#carriedAs);
    while (this.#subscribers > 0) {
      const more = await this.#poll().catch((thrown) => {
        this.#publish({ error: toFailure(thrown, 'poll-failed') });
      });
      if (more) continue;
      await new Promise<void>((resolve) => {
        this.#pollNow = resolve;
        setTimeout(resolve, POLL_MS);
      });
    }
    stopCarrying?.();
    this.#polling = false;
  }

  #carry(name: string): () => void {
    const carried = takeCarriedFaults(name);
    if (carried) {
      this.#viewer = carried.viewer;
      // If this fails, the first poll fails too, and shows why.
      this.setFaults(carried.faults).catch(() => undefined);
    }
    const handOn = () => this.#leased && carryFaults(name, { viewer: this.#viewer, faults: this.#leased });
    addEventListener('pagehide', handOn);
    return () => removeEventListener('pagehide', handOn);
  }

  async #poll(): Promise<boolean> {
    const edits = this.#faultEdits;
    const frame = (await this.#ask({ t: 'poll', after: this.#position })) as Frame;
    const settled = edits === this.#faultEdits && this.#openEdits === 0;
    const snapshot = this.#merge(frame);
    const lapsed = settled && !frame.leased ? this.#leased : undefined;
    if (settled && frame.leased) this.#leased = frame.leased;
    this.#publish({
      snapshot,
      error: undefined,
      faults: settled && !lapsed ? frame.faults : this.#state.faults,
    });
    if (lapsed) await this.#editFaults({ t: 'faults', faults: lapsed });
    return frame.more;
  }

  #merge(frame: Frame): Snapshot {
    const {
      version,
      left,
      fresh,
      more: _more,
      leased: _leased,
      forgotten,
      entries,
      events,
      streams,
      ...summary
    } = frame;
    const last = fresh ? undefined : this.#state.snapshot;
    if (!last) {
      this.#rows.clear();
      this.#events.clear();
    }
    const rowsChanged = entries.length > 0 || forgotten !== this.#forgotten;
    for (const row of entries) this.#rows.set(row.randomId, row);
    if (forgotten !== this.#forgotten) this.#forget(forgotten);
    for (const event of events) this.#events.set(event.id, event);
    for (const id of this.#events.keys()) {
      if (this.#events.size <= MAX_EVENTS) break;
      this.#events.delete(id);
    }
    this.#position = { owner: summary.owner.id, version, left };
    return {
      ...summary,
      entries: last && !rowsChanged ? last.entries : [...this.#rows.values()].sort(inSendingOrder),
      events: last && events.length === 0 ? last.events : [...this.#events.values()],
      streams: streams ?? last?.streams ?? [],
    };
  }

  #forget(forgotten: number): void {
    this.#forgotten = forgotten;
    for (const row of this.#rows.values()) {
      if ((row.left ?? Infinity) <= forgotten) this.#rows.delete(row.randomId);
    }
  }

  #publish(fields: Partial<SourceState>): void {
    this.#state = { ...this.#state, ...fields };
    this.#listeners.emit();
  }
}

function inSendingOrder(a: EntryRow, b: EntryRow): number {
  return a.order - b.order;
}
