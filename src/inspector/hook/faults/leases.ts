import { TabpostError } from '../../../protocol/errors.ts';
import { watchLife } from '../../../protocol/liveness.ts';
import { type Faults, NO_FAULTS } from '../model.ts';

const MAX_LATENCY_MS = 60_000;

interface Lease {
  faults: Partial<Faults>;
  tab?: string;
  /** Ends the watch on `tab`. */
  watch?: AbortController;
}

/** The faults in force. Each belongs to the viewer that set it last, and ends with that viewer. */
export class Leases {
  faults: Faults = NO_FAULTS;
  readonly #leases = new Map<string, Lease>();
  readonly #changed: (before: Faults) => void;

  constructor(changed: (before: Faults) => void, signal: AbortSignal) {
    this.#changed = changed;
    signal.addEventListener('abort', () => {
      for (const { watch } of this.#leases.values()) watch?.abort();
    });
  }

  get held(): boolean {
    return this.#leases.size > 0;
  }

  of(viewer: string): Partial<Faults> | undefined {
    return this.#leases.get(viewer)?.faults;
  }

  set(viewer: string, faults: Partial<Faults>): void {
    for (const [name, value] of Object.entries(faults)) check(name, value);
    this.#strike(Object.keys(faults) as (keyof Faults)[]);
    const lease = this.#leases.get(viewer) ?? { faults: {} };
    lease.faults = { ...lease.faults, ...faults };
    this.#leases.set(viewer, lease);
    this.#update();
  }

  /** Ties the viewer's lease to the life of the tab that it now asks through. */
  renew(viewer: string, tab: string, lingerMs = 0): void {
    const lease = this.#leases.get(viewer);
    if (!lease || lease.tab === tab) return;
    const watch = new AbortController();
    lease.watch?.abort();
    Object.assign(lease, { tab, watch });
    const end = () => {
      // A page that returns from bfcache has its old id, and must be watched anew.
      lease.tab = undefined;
      setTimeout(() => watch.signal.aborted || this.release(viewer), lingerMs);
    };
    watchLife(tab, end, watch.signal);
  }

  release(viewer: string): void {
    this.#leases.get(viewer)?.watch?.abort();
    if (this.#leases.delete(viewer)) this.#update();
  }

  /** The viewer whose fault hits this time, if any: by its one-off switch, which this uses up, or else by chance. */
  hits(
    once: 'loseNextReply' | 'dropNextUpdate',
    share: 'lostReplies' | 'droppedUpdates',
  ): string | undefined {
    if (!this.faults[once]) return Math.random() < this.faults[share] ? this.#setterOf(share) : undefined;
    const viewer = this.#setterOf(once);
    this.#strike([once]);
    this.#update();
    return viewer;
  }

  #setterOf(name: keyof Faults): string | undefined {
    return [...this.#leases].find(([, { faults }]) => name in faults)?.[0];
  }

  #strike(names: (keyof Faults)[]): void {
    for (const { faults } of this.#leases.values()) for (const name of names) delete faults[name];
  }

  #update(): void {
    const before = this.faults;
    this.faults = Object.assign({}, NO_FAULTS, ...[...this.#leases.values()].map((lease) => lease.faults));
    this.#changed(before);
  }
}

function check(name: string, value: unknown): void {
  const refuse = (problem: string) => new TabpostError('invalid-fault', `${name} ${problem}.`);
  if (!Object.hasOwn(NO_FAULTS, name)) throw refuse(`is not one of ${Object.keys(NO_FAULTS).join(', ')}`);
  const max = name === 'latencyMs' ? MAX_LATENCY_MS : 1;
  if (typeof NO_FAULTS[name as keyof Faults] === 'boolean') {
    if (typeof value !== 'boolean') throw refuse('must be true or false');
  } else if (typeof value !== 'number' || !(value >= 0 && value <= max)) {
    throw refuse(`must be a number from 0 to ${max}`);
  }
}
