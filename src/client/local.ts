import type { LocalValue } from '../core/local-value.ts';
import type { Report } from '../core/view.ts';
import { toError } from '../protocol/errors.ts';
import { copyPayload, type Json } from '../protocol/json.ts';
import { Listeners } from './listeners.ts';
import { CLOSED, type Session } from './session.ts';

/** `client.local`: values that the account's tabs share, that outlive them, and that the server never sees. */
export interface Local {
  /** An immutable snapshot. */
  readonly values: readonly LocalValue[];
  /** Whether the stored values have been read. */
  readonly loaded: boolean;
  subscribe(listener: () => void): () => void;
  /** It is in `values` when this returns. `undefined` removes the key. A failure to save it goes to `onError`. */
  set(key: string, value: Json | undefined, blob?: Blob): void;
}

/** The owner's values, with this tab's unsaved writes laid over them. */
export class LocalMirror implements Local {
  readonly [Symbol.toStringTag] = 'Tabpost';
  loaded = false;
  readonly #session: Session;
  readonly #report: Report;
  readonly #listeners = new Listeners();
  readonly #stored = new Map<string, LocalValue>();
  readonly #unsaved = new Map<string, LocalValue>();
  #snapshot: readonly LocalValue[] | undefined;

  constructor(session: Session, report: Report) {
    this.#session = session;
    this.#report = report;
  }

  readonly subscribe = this.#listeners.add;

  get values(): readonly LocalValue[] {
    this.#snapshot ??= [...new Map([...this.#stored, ...this.#unsaved]).values()].filter(
      ({ value }) => value !== undefined,
    );
    return this.#snapshot;
  }

  set(key: string, value: Json | undefined, blob?: Blob): void {
    if (this.#session.closed) throw toError(CLOSED);
    const local = this.write(key, value === undefined ? value : copyPayload(value).payload, blob);
    this.#session.command({ t: 'set', local }, (error) => {
      if (!error) this.saved(local);
      else if (!this.#session.closed) this.#report(error);
    });
    // At once: React puts a controlled input's old text back, and its caret with it, if it hears of the new one later.
    this.#listeners.emit();
  }

  /** Shows a write until it is `saved`. It comes after all that this tab has seen, whatever the clock does. */
  write(given: string, value?: Json, blob?: Blob): LocalValue {
    const key = String(given);
    const seen = [this.#stored, this.#unsaved].map((values) => (values.get(key)?.at ?? 0) + 1);
    const local = { key, at: Math.max(Date.now(), ...seen), value, blob };
    this.#unsaved.set(key, local);
    this.#changed();
    return local;
  }

  saved({ key, at }: LocalValue): void {
    if (this.#unsaved.get(key)?.at === at) this.#unsaved.delete(key);
    this.#changed();
  }

  /** With `isWhole`, these are all that the owner has. */
  take(values: LocalValue[], isWhole?: boolean): void {
    if (isWhole) this.#stored.clear();
    this.loaded = true;
    for (const local of values) {
      this.#stored.set(local.key, local);
      if (local.at > (this.#unsaved.get(local.key)?.at ?? Infinity)) this.#unsaved.delete(local.key);
    }
    this.#changed();
  }

  /** The account has signed out. */
  clear(): void {
    this.#unsaved.clear();
    this.take([], true);
  }

  #changed(): void {
    this.#snapshot = undefined;
    this.#listeners.emitSoon();
  }
}
