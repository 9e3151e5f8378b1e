/**
 * Where an event stream resumes. `EventSource` keeps that by itself, and an app may also keep it, in a stored
 * cursor. The app's word counts, unless only blocks without data have come since.
 */
export class LastEventId {
  #url = '';
  /** As of the last event, which is all that the app can know. */
  #known = '';
  #latest = '';

  /** The id for a request to `url`, for which the app has given `own`. */
  resume(url: string, own: string | null): string {
    // An address that changes holds the cursor itself.
    const isBehind = url === this.#url && (own === null || own === this.#known);
    if (!isBehind) this.#known = this.#latest = own ?? '';
    this.#url = url;
    return this.#latest;
  }

  /** Call once the app has taken the block, if it was an event. */
  pass(id: string, wasEvent: boolean): void {
    this.#latest = id;
    if (wasEvent) this.#known = id;
  }

  forget(): void {
    this.#url = '';
  }
}

/** Takes the app's own `Last-Event-ID` out first, because `Headers` refuses one that is not Latin-1. */
export function takeLastEventId(given: HeadersInit | undefined): { headers: Headers; own: string | null } {
  const pairs = given && Symbol.iterator in given ? [...given] : Object.entries(given || {});
  const own = pairs.find(([name]) => name.toLowerCase() === 'last-event-id');
  return { headers: new Headers(pairs.filter((pair) => pair !== own)), own: own?.[1] ?? null };
}

/** A header holds bytes, and `EventSource` sends an id as UTF-8. */
export function toHeaderValue(id: string): string {
  return Array.from(new TextEncoder().encode(id), (byte) => String.fromCharCode(byte)).join('');
}
