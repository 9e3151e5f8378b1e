import type { Entry } from '../core/entry.ts';
import { watchLife } from '../protocol/liveness.ts';
import type { Command, OwnerMessage } from './api.ts';

export type Deliver = (tab: string, messages: OwnerMessage[]) => void;

/** Commands, and the tab that offered them. */
export interface Offer {
  from: string;
  /** The tab that made them. */
  tab: string;
  commands: Command[];
}

/** The tabs that the owner serves. What is sent to one within a task travels as one delivery. */
export class Tabs {
  /** Those that were welcomed. */
  readonly attached = new Set<string>();
  /** Those not known to be dead, each with the id of its last hello. After a hand-over some have yet to say one. */
  readonly living = new Map<string, number>();
  readonly #outgoing = new Map<string, OwnerMessage[]>();
  readonly #deliver: Deliver;
  readonly #onGone: (tab: string) => void;
  readonly #signal: AbortSignal;

  constructor(deliver: Deliver, onGone: (tab: string) => void, signal: AbortSignal) {
    this.#deliver = deliver;
    this.#onGone = onGone;
    this.#signal = signal;
  }

  track(tab: string, helloId: number): void {
    const gone = () => {
      this.living.delete(tab);
      this.attached.delete(tab);
      this.#onGone(tab);
    };
    if (!this.living.has(tab)) watchLife(tab, gone, this.#signal);
    this.living.set(tab, helloId);
  }

  send(tab: string, message: OwnerMessage): void {
    if (this.#outgoing.size === 0) queueMicrotask(() => this.flush());
    const queued = this.#outgoing.get(tab);
    if (queued) queued.push(message);
    else this.#outgoing.set(tab, [message]);
  }

  broadcast(message: OwnerMessage): void {
    for (const tab of this.attached) this.send(tab, message);
  }

  report(entries: Entry[]): void {
    if (entries.length > 0) this.broadcast({ t: 'entries', entries });
  }

  /** Tells of a transaction's entries, then of its commands. A tab is not sent back what it has just sent. */
  reportSaved(changed: Set<Entry>, offers: Offer[]): void {
    const entries = [...changed];
    const drafted = new Map<string, unknown>();
    for (const command of offers.flatMap(({ commands }) => commands)) {
      if (command.t === 'send') drafted.set(command.draft.randomId, command.draft.payload);
    }
    const isAsDrafted = (entry: Entry, tab: string) =>
      entry.tab === tab &&
      entry.state === 'queued' &&
      !entry.restored &&
      !entry.cancelling &&
      drafted.get(entry.randomId) === entry.payload;
    for (const tab of entries.length > 0 ? this.attached : []) {
      const isKnown = entries.every((entry) => isAsDrafted(entry, tab));
      if (isKnown)
        this.send(tab, {
          t: 'added',
          added: entries.map((each) => [each.randomId, each.order, each.createdAt, each.attempts]),
        });
      else this.send(tab, { t: 'entries', entries });
    }
    for (const { from, tab, commands } of offers)
      this.send(from, { t: 'saved', tab, n: commands.at(-1)?.n ?? 0 });
  }

  flush(): void {
    for (const [tab, messages] of this.#outgoing) this.#deliver(tab, messages);
    this.#outgoing.clear();
  }
}
