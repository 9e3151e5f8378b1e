import type { Outcome, Update } from '../../../protocol/wire.ts';
import type { Link, LinkHost, Transport, Upload } from '../../../transports/transport.ts';
import type { PluginHost } from '../../../worker/plugins.ts';
import type { Faults, Hold } from '../model.ts';
import type { Trace } from '../trace.ts';
import { Leases } from './leases.ts';
import { FaultyLink, OFFLINE } from './link.ts';
import { faultyUpload } from './upload.ts';

/** Applies the leased faults to one owner, across its connections and uploads. */
export class Simulator {
  readonly leases: Leases;
  /** Each randomId whose reply was lost, and the viewer that lost it. Nothing else confirms it during that lease. */
  readonly hidden = new Map<string, string>();
  readonly #owner: PluginHost;
  readonly #trace: Trace;
  #link: FaultyLink | undefined;
  /** Aborted while offline. */
  #network = new AbortController();

  constructor(owner: PluginHost, trace: Trace) {
    this.#owner = owner;
    this.#trace = trace;
    this.leases = new Leases((before) => this.#apply(before), owner.signal);
  }

  get holds(): Hold[] {
    return this.#link?.holds ?? [];
  }

  open(host: LinkHost, open: Transport['open']): Link {
    if (this.leases.faults.offline) {
      queueMicrotask(() => host.lost(OFFLINE));
      return { send() {} };
    }
    this.#link = new FaultyLink(host, open, this);
    return this.#link.link;
  }

  wrapUpload(upload: Upload): Upload {
    return (file, context) => faultyUpload(upload, file, context, this.leases, this.#network.signal);
  }

  lostReply(randomId: string): void {
    const lane = this.#owner.entries.get(randomId)?.lane ?? '';
    this.#trace.log.add({ kind: 'lost-reply', randomId, lane });
  }

  droppedUpdate(update: Update): void {
    this.#trace.streams.dropped(update);
  }

  /** Call once the outbox has taken them. */
  answered(outcomes: Outcome[]): void {
    if (this.leases.faults.autoRetry) return;
    for (const outcome of outcomes) {
      if (outcome.status === 'retry' && !this.#owner.entries.get(outcome.randomId)?.cancelling)
        this.#owner.giveUp(outcome.randomId, outcome.error);
    }
  }

  /** Lets through what was withheld for an entry that has settled, or for a viewer that has left. */
  reveal(): void {
    const { size } = this.hidden;
    for (const [randomId, viewer] of this.hidden) {
      const isSettled = (this.#owner.entries.get(randomId)?.state ?? 'sent') === 'sent';
      if (isSettled || !this.leases.of(viewer)) this.hidden.delete(randomId);
    }
    if (this.hidden.size < size) this.#link?.advance();
  }

  #apply(before: Faults): void {
    const owner = this.#owner;
    const { offline, paused, latencyMs } = this.leases.faults;
    if (owner.signal.aborted) return;
    this.reveal();
    if (latencyMs !== before.latencyMs) this.#link?.advance();
    if (paused !== before.paused) owner.pause(paused);
    if (offline && !before.offline) {
      this.#network.abort();
      this.#link?.cut();
    } else if (before.offline && !offline) {
      this.#network = new AbortController();
      owner.connect();
    }
  }
}
