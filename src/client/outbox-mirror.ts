import type { Entry, Settlement } from '../core/entry.ts';
import { byOrder, isStopped, type OutboxEntry } from '../core/outbox-entry.ts';
import { idOf, parentsOf, withParentId } from '../core/parents.ts';
import { type Failure, TabpostError, toError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { CommandBody, Status } from '../worker/api.ts';
import { type EntryEvent, type Held, next, offered, toDraft } from './custody.ts';
import { makeDraft } from './draft.ts';
import { type Cancellation, Handle, type SendHandle } from './handle.ts';
import { Listeners } from './listeners.ts';
import type { LocalMirror } from './local.ts';
import type { Outbox, SendOptions } from './outbox.ts';
import { CLOSED, type Session } from './session.ts';

const MAX_ENTRIES = 100_000;
const MAX_OUTBOX_BYTES = 256 * 1024 * 1024;
const FIRST_LOCAL_ID = 1e9;
const LOST: Failure = {
  code: 'storage-lost',
  message: 'The browser no longer has this entry, so it may not have been sent. Retry or discard it.',
};

interface OutboxHost {
  session: Session;
  local: Pick<LocalMirror, 'write' | 'saved'>;
  status(): Status;
  pendingDelayMs(): number;
  /** One of the two is absent when the entry is new or was removed. */
  changed(last: OutboxEntry | undefined, entry: OutboxEntry | undefined): void;
}

/** The tab's copy of the outbox, and the handles of its own sends. */
export class OutboxMirror implements Outbox {
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly held = new Map<string, Held>();
  readonly #host: OutboxHost;
  readonly #listeners = new Listeners();
  readonly #handles = new Map<string, Handle[]>();
  /** The keys of the entries that wait for each send's id. */
  readonly #referrers = new Map<string, Set<string>>();
  #snapshot: readonly OutboxEntry[] | undefined;
  #nextLocalId = FIRST_LOCAL_ID;
  /** The new entries of this task, which share one timer for their pending icon. */
  #fresh: string[] | undefined;

  constructor(host: OutboxHost) {
    this.#host = host;
  }

  get entries(): readonly OutboxEntry[] {
    this.#snapshot ??= Array.from(this.held.values(), ({ entry }) => entry).sort(byOrder);
    return this.#snapshot;
  }

  readonly subscribe = this.#listeners.add;

  async list(): Promise<readonly OutboxEntry[]> {
    await this.#host.session.call('flush', []);
    return this.entries;
  }

  send(lane: string, payload: unknown, options: SendOptions = {}): SendHandle {
    const { session, local, status } = this.#host;
    if (session.closed) throw toError(CLOSED);
    const blobs = [...(options.files ?? [])];
    const draft = makeDraft(lane, payload, blobs, options);
    const { waiting, bytes } = status();
    const { unsaved } = session;
    if (waiting + unsaved.count >= MAX_ENTRIES || bytes + unsaved.bytes + draft.size > MAX_OUTBOX_BYTES) {
      throw new TabpostError(
        'outbox-full',
        `The outbox holds at most ${MAX_ENTRIES} entries or ${MAX_OUTBOX_BYTES} bytes. Wait, or discard some.`,
      );
    }
    if (options.clears) draft.clears = Array.from(options.clears, (key) => local.write(key));
    return this.#offer(
      { t: 'send', draft, blobs: blobs.length > 0 ? blobs : undefined },
      this.#nextLocalId++,
    );
  }

  retry(key: string): SendHandle {
    const held = this.held.get(key);
    for (const parent of held ? parentsOf(held.entry) : []) if (this.#isStranded(parent)) this.retry(parent);
    return held?.custody === 'stranded'
      ? this.#offer(
          { t: 'send', draft: toDraft(held.entry), blobs: held.blobs, isRetry: true },
          held.entry.localId,
        )
      : this.#command(key, { t: 'retry', randomId: key });
  }

  cancel(key: string): Cancellation {
    return this.#withdraw(key, 'cancel');
  }

  discard(key: string): Promise<void> {
    return this.#withdraw(key, 'discard');
  }

  async file(key: string, index: number): Promise<Blob | undefined> {
    return this.held.get(key)?.blobs?.[index] ?? this.#host.session.call('file', [key, index]);
  }

  /** Takes the owner's word for these entries. */
  merge(entries: Entry[]): void {
    for (const stored of entries) {
      const key = stored.randomId;
      const last = this.held.get(key);
      // An owner told this tab of the confirmation, and died before storing it. Its successor has stopped the entry,
      // and waits for a retry that the user, who sees it as sent, is never offered.
      if (last?.entry.state === 'sent' && isStopped(stored))
        this.#host.session.command({ t: 'confirm', randomId: key, result: last.entry.result }, () => {});
      let held = next(last ?? offered(stored, undefined, this.#nextLocalId++), { t: 'stored', stored });
      if (!last && Date.now() - stored.shownAt >= this.#host.pendingDelayMs())
        held = next(held, { t: 'waited' });
      this.#put(held);
    }
  }

  take(key: string, event: EntryEvent): void {
    const held = this.held.get(key);
    if (held) this.#put(next(held, event));
  }

  settle({
    randomId: key,
    state,
    result,
    into,
  }: Omit<Settlement, 'state'> & { state: Settlement['state'] | 'unknown' }): void {
    const entry = this.held.get(key)?.entry;
    // The confirmation may have been missed, and a view holds on to an entry only if it knows that it was sent.
    if (state === 'sent' && entry?.state !== 'sent') this.take(key, { t: 'confirmed', result });
    const handles = this.#handles.get(key) ?? [];
    this.#remove(key);
    for (const handle of handles) {
      // One whose command is not saved yet goes on, since the entry may be back by then.
      const isOver = !into && handle.settle({ state: state === 'merged' ? 'unknown' : state, result });
      if (!isOver) this.#follow(into ?? key, handle);
    }
  }

  /** The feed has a gap, so entries may have left the outbox unseen. `present` are those still there. */
  reconcile(present: Entry[], settled: Settlement[]): void {
    const keys = new Set(present.map((entry) => entry.randomId));
    for (const settlement of settled) if (!keys.has(settlement.randomId)) this.settle(settlement);
    for (const [key, { custody, entry }] of this.held) {
      if (keys.has(key) || custody !== 'saved') continue;
      if (entry.state === 'sent') this.settle({ ...entry, state: 'sent' });
      else if (this.isOwn(entry)) this.take(key, { t: 'stranded', error: LOST, mayBeSent: true });
      else this.settle({ randomId: key, state: 'unknown' });
    }
  }

  /** Whether this tab answers for it: it was sent here, or its tab is gone. */
  isOwn(entry: OutboxEntry<unknown>): boolean {
    return entry.restored === true || entry.tab === undefined || entry.tab === this.#host.session.tab;
  }

  /** The sends that could not be saved. */
  failedSends(): CommandBody[] {
    return [...this.held.values()]
      .filter(({ custody, entry }) => custody === 'stranded' && entry.error !== LOST)
      .map(({ entry }) => ({ t: 'send', draft: toDraft(entry), error: entry.error }));
  }

  /** The client is closed, so it will never learn how its sends end. */
  close(): void {
    for (const key of this.#handles.keys()) this.#settleHandles(key, { state: 'unknown', error: CLOSED });
    for (const key of this.held.keys()) this.#remove(key);
  }

  #offer(body: CommandBody & { t: 'send' }, localId: number): SendHandle {
    const { draft, blobs } = body;
    // The command first, so that it leaves before subscribers render.
    const handle = this.#command(draft.randomId, body);
    this.#put(offered(draft, blobs, localId));
    return handle;
  }

  #command(key: string, body: CommandBody, onAnswer?: () => void): SendHandle {
    const handle = new Handle(key);
    this.#follow(key, handle);
    this.#host.session.command(body, (error, mayBeSaved) => {
      onAnswer?.();
      // Still offered with no error: an earlier owner saved the send, and died before telling this tab. The entry then
      // left the outbox in a part of the feed that is gone, so nobody knows how it ended.
      if (body.t === 'send' && this.held.get(key)?.custody === 'offered')
        this.take(key, { t: 'stranded', error: error ?? LOST, mayBeSent: mayBeSaved });
      if (body.t === 'send' && !error)
        for (const each of body.draft.clears ?? []) this.#host.local.saved(each);
      handle.finishSaving(error);
      const followed = this.held.get(handle.follows)?.entry;
      this.#settleHandles(handle.follows, followed ?? { state: 'unknown' });
      // A retry that was not saved leaves its entry as it was.
      if (error) handle.settle({ state: 'unknown', error });
    });
    return handle;
  }

  #withdraw(key: string, t: 'cancel' | 'discard'): Cancellation {
    // An owner that was given up on may have saved a stranded entry after all, so the command goes out regardless.
    const dropIfStranded = () => this.#isStranded(key) && this.settle({ randomId: key, state: 'cancelled' });
    const { saved, settled } = this.#command(key, { t, randomId: key }, dropIfStranded);
    dropIfStranded();
    return Object.assign(saved, { settled });
  }

  #isStranded(key: string): boolean {
    return this.held.get(key)?.custody === 'stranded';
  }

  /**
   * The owner does the same, but a view would meanwhile show a parent and its children under different ids. And by the
   * time that an entry is offered, or offered again, a full disk may have made the owner forget how its parent ended.
   */
  #resolve(randomId: string): void {
    const id: Json | undefined = idOf(this.held.get(randomId)?.entry.result);
    const referrers = this.#referrers.get(randomId);
    if (id === undefined || !referrers) return;
    this.#referrers.delete(randomId);
    for (const key of referrers) {
      const draft = this.held.get(key)?.draft;
      if (draft) Object.assign(draft, withParentId(draft, randomId, id));
      this.take(key, { t: 'parentSent', randomId, id });
    }
  }

  #follow(key: string, handle: Handle): void {
    handle.follows = key;
    this.#handles.set(key, this.#handles.get(key)?.concat(handle) ?? [handle]);
  }

  #settleHandles(key: string, entry: Pick<OutboxEntry, 'state' | 'result' | 'error'>): void {
    if (entry.state === 'sending') return;
    const open = this.#handles.get(key)?.filter((handle) => !handle.settle(entry));
    if (open?.length) this.#handles.set(key, open);
    else this.#handles.delete(key);
  }

  #put(held: Held): void {
    const { entry } = held;
    const { key } = entry;
    const last = this.held.get(key)?.entry;
    this.held.set(key, held);
    if (entry === last) return;
    const parents = parentsOf(entry);
    for (const randomId of parents)
      this.#referrers.set(randomId, (this.#referrers.get(randomId) ?? new Set<string>()).add(key));
    if (entry.state === 'sending' && last?.state !== 'sending') this.#startIconTimer(key);
    this.#settleHandles(key, entry);
    this.#changed(last, entry);
    if (entry.state === 'sent') this.#resolve(key);
    for (const randomId of parents) this.#resolve(randomId);
  }

  #remove(key: string): void {
    const last = this.held.get(key)?.entry;
    this.held.delete(key);
    this.#handles.delete(key);
    this.#referrers.delete(key);
    // A parent that is not here may never come.
    for (const randomId of last ? parentsOf(last) : []) {
      const referrers = this.#referrers.get(randomId);
      if (referrers?.delete(key) && referrers.size === 0) this.#referrers.delete(randomId);
    }
    if (last) this.#changed(last, undefined);
  }

  #changed(last: OutboxEntry | undefined, entry: OutboxEntry | undefined): void {
    this.#snapshot = undefined;
    this.#host.changed(last, entry);
    this.#listeners.emitSoon();
  }

  #startIconTimer(key: string): void {
    if (!this.#fresh) {
      const fresh: string[] = [];
      this.#fresh = fresh;
      queueMicrotask(() => {
        this.#fresh = undefined;
      });
      setTimeout(() => {
        for (const each of fresh) this.take(each, { t: 'waited' });
      }, this.#host.pendingDelayMs());
    }
    this.#fresh.push(key);
  }
}
