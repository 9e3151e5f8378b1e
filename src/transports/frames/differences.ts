import type { Difference, FoundDifference, WantedDifference } from '../../protocol/wire.ts';

/** Asks for `wanted`, passes on each part of the answer, and settles at its end. */
type Ask = (wanted: WantedDifference[], take: (found: FoundDifference[]) => void) => Promise<unknown>;

class Awaited {
  readonly promise: Promise<Difference>;
  resolve!: (difference: Difference) => void;
  reject!: (error: unknown) => void;

  constructor() {
    this.promise = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));
    // A slice that comes unasked may never be asked for.
    this.promise.catch(() => undefined);
  }
}

const placeOf = (stream: string, pts: number | undefined) => `${pts} ${stream}`;

/** Puts the differences that one task asks for into one request, and keeps the slices that come ahead of their turn. */
export class Differences {
  readonly #ask: Ask;
  readonly #ahead = new Map<string, Promise<Difference>>();
  #batch: { wanted: WantedDifference[]; awaited: Map<string, Awaited> } | undefined;

  constructor(ask: Ask) {
    this.#ask = ask;
  }

  fetch(wanted: WantedDifference): Promise<Difference> {
    const place = placeOf(wanted.stream, wanted.cursor?.pts);
    const ahead = this.#ahead.get(place);
    this.#ahead.delete(place);
    if (ahead) return ahead;

    if (!this.#batch) queueMicrotask(() => this.#flush());
    this.#batch ??= { wanted: [], awaited: new Map() };
    const awaited = this.#batch.awaited.get(place) ?? new Awaited();
    if (!this.#batch.awaited.has(place)) this.#batch.wanted.push(wanted);
    this.#batch.awaited.set(place, awaited);
    return awaited.promise;
  }

  async #flush(): Promise<void> {
    const { wanted = [], awaited = new Map<string, Awaited>() } = this.#batch ?? {};
    this.#batch = undefined;
    const take = (found: FoundDifference[]) => {
      for (const { stream, from, value, more } of found) {
        const place = placeOf(stream, from);
        const waiter = awaited.get(place);
        awaited.delete(place);
        waiter?.resolve(value);
        if (!waiter || !more || value.type !== 'slice') continue;
        const next = placeOf(stream, value.updates.at(-1)?.pts);
        const slice = new Awaited();
        awaited.set(next, slice);
        this.#ahead.set(next, slice.promise);
      }
    };
    const error = await this.#ask(wanted, take).then(
      () => new Error('The server left a difference out.'),
      (thrown) => thrown,
    );
    for (const { reject } of awaited.values()) reject(error);
  }
}
