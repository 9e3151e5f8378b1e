import { toFailure } from '../../protocol/errors.ts';
import type { Cursor, Difference, Heads, Update } from '../../protocol/wire.ts';
import type { StreamState } from '../../worker/plugins.ts';
import type { EventLog, Logged } from './event-log.ts';
import type { StreamRow } from './model.ts';
import { redactFailure } from './redact.ts';
import type { Versions } from './versions.ts';

/** Logs gaps and differences, and remembers the server's pts, which a sequencer forgets at each fetch. */
export class StreamTrace {
  readonly #streams: ReadonlyMap<string, StreamState>;
  readonly #versions: Versions;
  readonly #log: EventLog;
  readonly #serverPts = new WeakMap<StreamState, number>();
  readonly #gaps = new Map<string, { event: Logged<'gap'>; fetched: boolean }>();
  #reported = { json: '', version: 0 };

  constructor(streams: ReadonlyMap<string, StreamState>, versions: Versions, log: EventLog) {
    this.#streams = streams;
    this.#versions = versions;
    this.#log = log;
  }

  heard(heads: Heads): void {
    for (const [stream, pts] of Object.entries(heads)) this.#raise(stream, pts);
  }

  dropped({ stream, pts }: Update): void {
    this.#raise(stream, pts);
    this.#log.add({ kind: 'dropped-update', stream, pts });
  }

  /** Call after the sequencers have taken them. */
  pushed(updates: Update[]): void {
    let previous: string | undefined;
    updates.forEach(({ stream }) => {
      if (stream !== previous) this.#lookForGap(stream);
      previous = stream;
    });
  }

  async fetch(stream: string, cursor: Cursor | undefined, request: Promise<Difference>): Promise<Difference> {
    const sequencer = this.#streams.get(stream);
    const reason = sequencer?.reason ?? 'new';
    const event = this.#log.add({ kind: 'difference', stream, reason, from: cursor?.pts });
    const gap = this.#gaps.get(stream);
    if (gap) gap.fetched = true;
    try {
      const difference = await request;
      const updates = 'updates' in difference ? difference.updates : [];
      const to = difference.type === 'tooLong' ? difference.cursor.pts : (updates.at(-1)?.pts ?? cursor?.pts);
      // Set, not raised: a server that was restored from a backup has gone back.
      if (sequencer)
        this.#serverPts.set(sequencer, difference.type === 'slice' ? difference.head : (to ?? 0));
      this.#log.end(event, { result: difference.type, to, updates: updates.length });
      if (difference.type === 'tooLong') this.#closeGap(stream);
      return difference;
    } catch (error) {
      this.#log.end(event, { result: 'failed', error: redactFailure(toFailure(error, 'difference-failed')) });
      throw error;
    }
  }

  committed(): void {
    for (const [stream, { event }] of this.#gaps) {
      if ((this.#streams.get(stream)?.cursor?.pts ?? Infinity) < event.to) continue;
      this.#closeGap(stream);
      this.#lookForGap(stream);
    }
  }

  /** Every stream, unless none has changed since `version`. */
  since(version: number): StreamRow[] | undefined {
    const rows = [...this.#streams].map(([stream, sequencer]): StreamRow => {
      const { cursor, head, held, fetching, fetchAt, reason, failures } = sequencer;
      const gap = this.#gaps.get(stream)?.event;
      return {
        stream,
        pts: cursor?.pts,
        serverPts: Math.max(cursor?.pts ?? 0, head, this.#serverPts.get(sequencer) ?? 0),
        held: held.size,
        gap: gap && { from: gap.from, to: gap.to },
        fetching,
        fetchAt: fetchAt < Infinity ? fetchAt : undefined,
        reason,
        failures,
      };
    });
    rows.sort((a, b) => (a.stream < b.stream ? -1 : 1));
    const json = JSON.stringify(rows);
    if (json !== this.#reported.json) this.#reported = { json, version: this.#versions.next() };
    return this.#reported.version > version ? rows : undefined;
  }

  #raise(stream: string, pts: number): void {
    const sequencer = this.#streams.get(stream);
    if (sequencer) this.#serverPts.set(sequencer, Math.max(pts, this.#serverPts.get(sequencer) ?? 0));
  }

  #lookForGap(stream: string): void {
    const sequencer = this.#streams.get(stream);
    if (!sequencer?.cursor || sequencer.held.size === 0) return;
    this.#raise(stream, sequencer.head);
    // During a fetch, updates are held whether or not any is missing.
    if (sequencer.fetching || this.#gaps.has(stream)) return;
    const from = sequencer.cursor.pts + 1;
    const to = Math.min(...sequencer.held.keys());
    if (to < from) return;
    this.#gaps.set(stream, { event: this.#log.add({ kind: 'gap', stream, from, to }), fetched: false });
  }

  #closeGap(stream: string): void {
    const gap = this.#gaps.get(stream);
    this.#gaps.delete(stream);
    if (gap) this.#log.end(gap.event, { result: gap.fetched ? 'difference' : 'reordered' });
  }
}
