import type { Streams } from '../core/streams.ts';
import { encodeState } from '../core/view.ts';
import { stateOf } from '../core/view-load.ts';
import type { AnyLoaded } from '../core/view-pages.ts';
import type { ViewRecord } from '../core/view-record.ts';
import { now } from './clock.ts';

/** A shorter backlog arrives about as soon as a load would. */
const MIN_BACKLOG = 200;

interface PreviewHost {
  streams: Pick<Streams, 'all' | 'doubt'>;
  /** Runs the view's `load`, if the record's stream is past this pts. */
  load(past: number): Promise<AnyLoaded | undefined>;
  changed(): void;
}

/** A long catch-up brings the newest updates last. Until it ends, tabs show a fresh load in place of the record. */
export class Preview {
  readonly #record: ViewRecord;
  readonly #host: PreviewHost;
  #shown: { json: string; pts: number; isQuestioned?: boolean } | undefined;
  #isFetching = false;

  constructor(record: ViewRecord, host: PreviewHost) {
    this.#record = record;
    this.#host = host;
  }

  get json(): string | undefined {
    return this.#shown?.json;
  }

  /** Only for an idempotent view, since the load may include entries that are still laid over it. It has one page. */
  async fetch(): Promise<void> {
    const { view, status, more } = this.#record;
    const sequencer = this.#sequencer;
    if (!view.idempotent || !view.load || status !== 'ready' || more?.count || this.#isFetching) return;
    if (!sequencer?.cursor || !sequencer.mayBeBehind) return;
    const past = (this.#shown?.pts ?? sequencer.cursor.pts) + MIN_BACKLOG;
    const { revision } = this.#record;
    this.#isFetching = true;
    try {
      const loaded = await this.#host.load(past);
      const pts = loaded?.at?.[this.#stream];
      if (!loaded || typeof pts !== 'number' || revision !== this.#record.revision) return;
      // The catch-up may have overtaken the load meanwhile, and a turn under way would show the older state.
      if (pts <= Math.max(past, sequencer.cursor?.pts ?? Infinity)) return;
      this.#shown = {
        json: JSON.stringify(encodeState(view, stateOf(this.#record, loaded))),
        pts,
      };
      sequencer.expect(pts);
      this.#host.changed();
    } catch {
      // The record itself is still shown, and the catch-up goes on.
    } finally {
      this.#isFetching = false;
    }
  }

  /** Ends the preview if the record has caught up with it, or `isVoid`. Says whether it did. */
  end(isVoid = false): boolean {
    if (!this.#shown || (!isVoid && this.#isAhead())) return false;
    this.#shown = undefined;
    return true;
  }

  /** A restored server may never reach the preview. Only a difference that is asked for after the load can tell. */
  #isAhead(): boolean {
    const shown = this.#shown;
    const sequencer = this.#sequencer;
    if (!shown || !sequencer?.cursor || sequencer.cursor.pts >= shown.pts) return false;
    if (shown.isQuestioned) return sequencer.mayBeBehind;
    if (sequencer.isCatchingUp) return true;
    shown.isQuestioned = true;
    this.#host.streams.doubt(this.#stream, now(), 'gap');
    this.#host.changed();
    return true;
  }

  get #stream(): string {
    const { view, key } = this.#record;
    return view.streamOf?.(key) ?? '';
  }

  get #sequencer() {
    return this.#host.streams.all.get(this.#stream);
  }
}
