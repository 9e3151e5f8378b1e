import type { Outcome, Update } from '../../../protocol/wire.ts';
import type { Link, LinkHost, Transport, Upload } from '../../../transports/transport.ts';
import type { PluginHost } from '../../../worker/plugins.ts';
import type { Faults } from '../model.ts';
import type { Trace } from '../trace.ts';
import { Leases } from './leases.ts';
import { FaultyLink, OFFLINE } from './link.ts';
import { faultyUpload } from './upload.ts';

/** Applies the leased faults to one owner, across its connections and uploads. */
export class Simulator {
  readonly leases: Leases;
  /** The randomIds whose reply was lost. Nothing else may confirm them while a viewer holds a lease. */
  readonly hidden = new Set<string>();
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

  committed(): void {
    const { size } = this.hidden;
    for (const randomId of this.hidden) {
      if ((this.#owner.entries.get(randomId)?.state ?? 'sent') === 'sent') this.hidden.delete(randomId);
    }
    if (this.hidden.size < size) this.#link?.advance();
  }

  #apply(before: Faults): void {
    const owner = this.#owner;
    const { offline, paused, latencyMs } = this.leases.faults;
    if (owner.signal.aborted) return;
    if (!this.leases.held) this.hidden.clear();
    if (!this.leases.held || latencyMs !== before.latencyMs) this.#link?.advance();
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
