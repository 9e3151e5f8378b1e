import { listNotices, type Notice, putNotice, removeNotices } from '../store.ts';
import type { Reply } from './calls.ts';

/** A link that has died silently never closes, so an echo has only this long. */
const ECHO_DEADLINE_MS = 15_000;

interface Kept {
  notice: Notice;
  page: Reply;
  timer: ReturnType<typeof setTimeout>;
}

/** Keeps the text of a site's WebSocket frames until their echo. It never sends one. */
export class Frames {
  readonly #origin: string;
  readonly #onUnconfirmed: () => void;
  readonly #kept = new Map<string, Kept>();

  constructor(origin: string, onUnconfirmed: () => void) {
    this.#origin = origin;
    this.#onUnconfirmed = onUnconfirmed;
  }

  /** Frames from before a restart have lost whoever was waiting for their echo. */
  async recover(): Promise<void> {
    for (const notice of await listNotices(this.#origin))
      if (notice.state === 'kept') await this.#report(notice);
  }

  keep(id: string, text: string, page: Reply): Promise<void> {
    const notice: Notice = { origin: this.#origin, id, state: 'kept', text, at: Date.now() };
    this.#forget(id);
    this.#kept.set(id, { notice, page, timer: setTimeout(() => this.unechoed(id), ECHO_DEADLINE_MS) });
    return putNotice(notice);
  }

  /** A late echo also takes back the report. */
  echoed(id: string): Promise<void> {
    this.#forget(id);
    return removeNotices(this.#origin, id);
  }

  async unechoed(id: string): Promise<void> {
    const kept = this.#forget(id);
    if (kept) await this.#report(kept.notice);
  }

  release(page: Reply): void {
    for (const [id, kept] of this.#kept) if (kept.page === page) void this.unechoed(id);
  }

  #forget(id: string): Kept | undefined {
    const kept = this.#kept.get(id);
    clearTimeout(kept?.timer);
    this.#kept.delete(id);
    return kept;
  }

  #report(notice: Notice): Promise<void> {
    this.#onUnconfirmed();
    return putNotice({ ...notice, state: 'unconfirmed' });
  }
}
