import type { Draft, Entry, Settlement } from '../core/entry.ts';
import { type Failure, TabpostError, toError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import type { CommandBody, Status } from '../worker/api.ts';
import { makeDraft } from './draft.ts';
import { Handle, type SendHandle } from './handle.ts';
import { Listeners } from './listeners.ts';
import type { Outbox, SendOptions } from './outbox.ts';
import { byOrder, type OutboxEntry, toDraft } from './outbox-entry.ts';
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
  status(): Status;
  pendingDelayMs(): number;
  /** `entry` is absent when the entry was removed. */
  changed(last: OutboxEntry, entry: OutboxEntry | undefined): void;
}

/** The tab's view of the outbox: its own sends, restored ones, and the rest once someone has asked. */
export class OutboxMirror implements Outbox {
  readonly known = new Map<string, OutboxEntry>();
  watching = false;
  readonly #host: OutboxHost;
  readonly #listeners = new Listeners();
  readonly #handles = new Map<string, Handle[]>();
  /** The files of sends that the owner doesn't have. Such a send exists only here. */
  readonly #unsaved = new Map<string, Blob[] | undefined>();
  #snapshot: readonly OutboxEntry[] | undefined;
  #nextLocalId = FIRST_LOCAL_ID;
  /** The sends of this task, which share one timer for their pending icon. */
  #fresh: string[] | undefined;

  constructor(host: OutboxHost) {
    this.#host = host;
  }

  get entries(): readonly OutboxEntry[] {
    this.#watch();
    this.#snapshot ??= [...this.known.values()].sort(byOrder);
    return this.#snapshot;
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#watch();
    return this.#listeners.add(listener);
  };

  async list(): Promise<readonly OutboxEntry[]> {
    this.watching = true;
    await this.#host.session.call('watch', [], (entries) => this.merge(entries));
    return this.entries;
  }

  send(lane: string, payload: unknown, options: SendOptions = {}): SendHandle {
    const { session, status } = this.#host;
    if (session.closed) throw toError(CLOSED);
    const blobs = [...(options.files ?? [])];
    const draft = makeDraft(lane, payload, blobs, options);
    const { waiting, bytes } = status();
    const { commands } = session;
    if (waiting + commands.count >= MAX_ENTRIES || bytes + commands.bytes + draft.size > MAX_OUTBOX_BYTES) {
      throw new TabpostError(
        'outbox-full',
        `The outbox holds at most ${MAX_ENTRIES} entries or ${MAX_OUTBOX_BYTES} bytes. Wait, or discard some.`,
      );
    }
    return this.#offer(draft, blobs.length > 0 ? blobs : undefined, this.#nextLocalId++);
  }

  retry(key: string): SendHandle {
    const entry = this.known.get(key);
    const parent = this.known.get(entry?.parent?.randomId ?? '');
    if (parent && this.#isRefused(parent)) this.retry(parent.key);
    if (entry && this.#isRefused(entry))
      return this.#offer(toDraft(entry), this.#unsaved.get(key), entry.localId);
    return this.#command(key, { t: 'retry', randomId: key });
  }

  cancel(key: string): Promise<void> {
    return this.#withdraw(key, 'cancel');
  }

  discard(key: string): Promise<void> {
    return this.#withdraw(key, 'discard');
  }

  async file(key: string, index: number): Promise<Blob | undefined> {
    return this.#unsaved.get(key)?.[index] ?? this.#host.session.call('file', [key, index]);
  }

  /** Takes the owner's word for these entries. */
  merge(entries: Entry[]): void {
    for (const stored of entries) {
      const key = stored.randomId;
      const last = this.known.get(key);
      // Shown as sent, it would otherwise wait for a retry or a discard that its user is never offered.
      if (last?.state === 'sent' && (stored.state === 'failed' || stored.state === 'unknown'))
        this.#host.session.command({ t: 'confirm', randomId: key, result: last.result }, () => {});
      if (last?.state === 'sent' && last.restored === stored.restored) continue;
      const waiting = last?.state === 'sending' && !stored.restored ? 'sending' : 'pending';
      const state = last?.state === 'sent' ? 'sent' : stored.state === 'queued' ? waiting : stored.state;
      const result = stored.result ?? last?.result;
      this.#unsaved.delete(key);
      this.#put({ ...stored, key, localId: last?.localId ?? this.#nextLocalId++, state, result });
    }
  }

  /** The owner has saved a send as it was drafted, so nothing shown changes unless the tab had given up on it. */
  place(key: string, order: number): void {
    const entry = this.known.get(key);
    if (!entry) return;
    entry.order = order;
    if (this.#isRefused(entry)) this.#put({ ...entry, state: 'pending', error: undefined });
    this.#unsaved.delete(key);
  }

  confirm(key: string, result: Json | undefined): void {
    const entry = this.known.get(key);
    if (entry) this.#put({ ...entry, state: 'sent', result, error: undefined, cancelling: undefined });
  }

  settle({
    randomId: key,
    state,
    result,
  }: Omit<Settlement, 'state'> & { state: Settlement['state'] | 'unknown' }): void {
    const entry = this.known.get(key);
    // The confirmation may have been missed, and a chat holds on to a message only if it knows that it was sent.
    if (state === 'sent' && entry?.state !== 'sent') this.confirm(key, result);
    const parent = entry?.parent?.randomId;
    const handles = this.#handles.get(key) ?? [];
    this.#remove(key);
    for (const handle of handles) {
      if (state === 'merged' && parent) this.#follow(parent, handle);
      else handle.settle({ state: state === 'merged' ? 'unknown' : state, result });
    }
  }

  /** The feed has a gap, so entries may have left the outbox unseen. `present` are those still there. */
  reconcile(present: Entry[]): void {
    const keys = new Set(present.map((entry) => entry.randomId));
    for (const entry of this.known.values()) {
      if (keys.has(entry.key) || this.#unsaved.has(entry.key)) continue;
      if (entry.state !== 'sent' && this.isShown(entry)) this.#strand(entry, 'unknown', LOST);
      else this.settle({ ...entry, state: entry.state === 'sent' ? 'sent' : 'unknown' });
    }
  }

  /** Whether chats show it. Another living tab's send appears only when it is confirmed. */
  isShown(entry: OutboxEntry): boolean {
    return entry.restored === true || entry.tab === undefined || entry.tab === this.#host.session.tab;
  }

  refusedSends(): CommandBody[] {
    const refused = [...this.#unsaved.keys()].flatMap((key) => this.known.get(key) ?? []);
    return refused
      .filter((entry) => entry.state === 'failed')
      .map((entry) => ({ t: 'send', draft: toDraft(entry), error: entry.error }));
  }

  /** The client is closed, so it will never learn how its sends end. */
  close(): void {
    for (const key of this.#handles.keys()) this.#settleHandles(key, { state: 'unknown', error: CLOSED });
    for (const key of this.known.keys()) this.#remove(key);
  }

  #offer(draft: Draft, blobs: Blob[] | undefined, localId: number): SendHandle {
    const key = draft.randomId;
    this.#unsaved.set(key, blobs);
    // The command first, so that it leaves before subscribers render.
    const handle = this.#command(key, { t: 'send', draft, blobs });
    this.#put({ key, localId, state: 'sending', ...draft });
    this.#startIconTimer(key);
    return handle;
  }

  #command(key: string, body: CommandBody): SendHandle {
    const handle = new Handle(key);
    this.#follow(key, handle);
    this.#host.session.command(body, (error) => {
      const entry = this.known.get(key);
      // Saved, yet never reported: it was saved by an earlier owner, and ended inside a gap in the feed.
      if (entry && body.t === 'send' && this.#unsaved.has(key)) {
        this.#strand(entry, error ? 'failed' : 'unknown', error ?? LOST);
      }
      handle.finishSaving(error);
      const followed = this.known.get(handle.follows);
      this.#settleHandles(handle.follows, followed ?? { state: 'unknown' });
      // The entry may have gone, and its handles with it, before this one was ready to hear of that.
      if (!followed) handle.settle({ state: 'unknown' });
    });
    return handle;
  }

  #withdraw(key: string, t: 'cancel' | 'discard'): Promise<void> {
    const dropIfRefused = () => {
      const entry = this.known.get(key);
      if (entry && this.#isRefused(entry)) this.settle({ randomId: key, state: 'cancelled' });
    };
    dropIfRefused();
    const handle = new Handle(key);
    // An owner that was given up on may have saved it after all, so the command goes out regardless.
    this.#host.session.command({ t, randomId: key }, (error) => {
      dropIfRefused();
      handle.finishSaving(error);
    });
    return handle.saved;
  }

  #isRefused({ key, state }: OutboxEntry): boolean {
    return this.#unsaved.has(key) && (state === 'failed' || state === 'unknown');
  }

  /** Keeps a send that the owner doesn't have, so that its text stays and a retry can offer it again. */
  #strand(entry: OutboxEntry, state: 'failed' | 'unknown', error: Failure): void {
    this.#unsaved.set(entry.key, this.#unsaved.get(entry.key));
    this.#put({ ...entry, state, error, frozen: true });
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

  #put(entry: OutboxEntry): void {
    this.known.set(entry.key, entry);
    this.#settleHandles(entry.key, entry);
    this.#changed(entry, entry);
  }

  #remove(key: string): void {
    const last = this.known.get(key);
    this.known.delete(key);
    this.#unsaved.delete(key);
    this.#handles.delete(key);
    if (last) this.#changed(last, undefined);
  }

  #changed(last: OutboxEntry, entry: OutboxEntry | undefined): void {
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
        for (const entry of fresh.map((each) => this.known.get(each))) {
          if (entry?.state === 'sending') this.#put({ ...entry, state: 'pending' });
        }
      }, this.#host.pendingDelayMs());
    }
    this.#fresh.push(key);
  }

  #watch(): void {
    // A failure shows in `client.status`, and the next owner is told by the hello.
    if (!this.watching) this.list().catch(() => undefined);
  }
}
