import { byOrder, type OutboxEntry } from '../core/outbox-entry.ts';
import { decodeState, type Report, type ShownView, viewFailure } from '../core/view.ts';
import type { Patch } from '../core/view-load.ts';
import type { RecordStatus } from '../core/view-record.ts';
import type { Failure } from '../protocol/errors.ts';
import type { ViewNews } from '../worker/api.ts';
import { Listeners } from './listeners.ts';

/** `opening`: the stored record is being read. `loading`: it has not been fetched yet. An empty state is `ready`. */
export type ViewStatus = 'opening' | RecordStatus;

type ShownEntry = OutboxEntry<unknown>;

/** A tab's copy of one record, and the entries that belong to it. */
export class Replica {
  readonly view: ShownView;
  readonly key: string;
  readonly listeners = new Listeners();
  /** How many handles have it open. */
  users = 0;
  /** Updates apply only while this is set: until then, the state that the owner sends will include them. */
  isFollowing = false;
  status: ViewStatus = 'opening';
  error: Failure | undefined;
  revision: string | undefined;
  hasMore = false;
  #state: unknown;
  #preview: unknown;
  readonly #account: string;
  readonly #report: Report;
  readonly #entries = new Map<string, ShownEntry>();
  /** Entries whose update the state has. */
  #arrived = new Set<string>();
  /** Sent entries that left the outbox while the state was not following. They stay until it is. */
  readonly #departed = new Set<string>();
  #shown: readonly ShownEntry[] | undefined;
  #presented: { value: unknown } | undefined;
  #reported: string | undefined;

  constructor(view: ShownView, key: string, account: string, report: Report) {
    this.view = view;
    this.key = key;
    this.#account = account;
    this.#report = report;
    this.#state = view.initial();
  }

  get state(): unknown {
    return this.#preview ?? this.#state;
  }

  get isPreview(): boolean {
    return this.#preview !== undefined;
  }

  get isUnused(): boolean {
    return this.users + this.#entries.size === 0;
  }

  get entries(): readonly ShownEntry[] {
    this.#shown ??= [...this.#entries.values()].filter(({ key }) => !this.#arrived.has(key)).sort(byOrder);
    return this.#shown;
  }

  get value(): unknown {
    const present = (entries: readonly ShownEntry[]) => ({
      value: this.view.present(this.state, entries, { account: this.#account, key: this.key }, this.#fail),
    });
    this.#presented ??= this.#attempt(() => present(this.entries)) ?? present([]);
    return this.#presented.value;
  }

  show(key: string, entry: ShownEntry | undefined): void {
    const isAwaited = this.users > 0 && !this.isFollowing && this.#entries.get(key)?.state === 'sent';
    if (entry) this.#entries.set(key, entry);
    else if (isAwaited) this.#departed.add(key);
    else this.#forget(key);
    this.#shown = undefined;
    this.#changed();
  }

  /** The state has this entry's update, if it follows updates. */
  arrive(key: string): void {
    if (!this.isFollowing || !this.#entries.has(key)) return;
    this.#arrived.add(key);
    this.#shown = undefined;
    this.#changed();
  }

  apply({ data, randomId, guess }: Patch[number]): void {
    if (!this.isFollowing) return;
    if (randomId) this.arrive(randomId);
    const origin = { account: this.#account, key: this.key, randomId: guess?.key ?? randomId };
    const next = this.#attempt(() =>
      guess ? this.view.overlay?.(this.#state, guess, origin) : this.view.apply(this.#state, data, origin),
    );
    if (next !== undefined) this.#state = next;
    this.#changed();
  }

  take({ status, error, revision, arrived, state, patch = [], preview, hasMore = false }: ViewNews): void {
    if (state !== undefined) this.#restart(decodeState(this.view, JSON.parse(state)), true);
    for (const update of patch) this.apply(update);
    if (this.isFollowing) {
      // An owner that lacks the view names none.
      if (arrived) this.#arrived = new Set(arrived);
      this.#shown = undefined;
      this.revision = revision;
    }
    this.#preview = preview && decodeState(this.view, JSON.parse(preview));
    this.status = status;
    this.hasMore = hasMore;
    this.error = error;
    this.#changed();
  }

  /** Back to how it began, but for the entries. */
  clear(): void {
    this.#restart(this.view.initial(), false);
    this.status = 'opening';
    this.hasMore = false;
    this.error = undefined;
    this.#changed();
  }

  #restart(state: unknown, isFollowing: boolean): void {
    this.#state = state;
    this.#preview = undefined;
    this.isFollowing = isFollowing;
    for (const key of this.#departed) this.#forget(key);
    this.#shown = undefined;
  }

  #forget(key: string): void {
    for (const keys of [this.#entries, this.#arrived, this.#departed]) keys.delete(key);
  }

  /** What the app's code throws is reported. The owner meets the same fault, and loads the record again. */
  #attempt<Result>(task: () => Result): Result | undefined {
    try {
      return task();
    } catch (thrown) {
      this.#fail(thrown);
      return undefined;
    }
  }

  /** An overlay that throws does so at every change, so a repeat is not reported. */
  readonly #fail = (thrown: unknown): void => {
    const failure = viewFailure(this.view, thrown);
    // Later, because this may be a render.
    if (failure.message !== this.#reported) queueMicrotask(() => this.#report(failure));
    this.#reported = failure.message;
  };

  #changed(): void {
    this.#presented = undefined;
    this.listeners.emitSoon();
  }
}
