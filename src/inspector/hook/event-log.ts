import { now } from '../../worker/clock.ts';
import { MAX_EVENTS, type TraceEvent, type TraceEventBody } from './model.ts';
import type { Versions } from './versions.ts';

export type Logged<Kind extends TraceEvent['kind']> = TraceEvent & { kind: Kind };

/** The latest events. One that lasts, such as a difference, is amended when it ends. */
export class EventLog {
  readonly #versions: Versions;
  readonly #events = new Map<TraceEvent, number>();
  #lastId = 0;

  constructor(versions: Versions) {
    this.#versions = versions;
  }

  add<Body extends TraceEventBody>(body: Body): Logged<Body['kind']> {
    const event = { ...body, id: ++this.#lastId, at: now() };
    this.#events.set(event, this.#versions.next());
    for (const oldest of this.#events.keys()) {
      if (this.#events.size <= MAX_EVENTS) break;
      this.#events.delete(oldest);
    }
    return event;
  }

  end<Event extends TraceEvent>(event: Event, fields: Partial<Event>): void {
    Object.assign(event, fields, { endedAt: now() });
    if (this.#events.has(event)) this.#events.set(event, this.#versions.next());
  }

  since(version: number): TraceEvent[] {
    return [...this.#events].filter(([, changed]) => changed > version).map(([event]) => ({ ...event }));
  }
}
