/** The rules of docs/views.md, for one view that one tab has open. */
import type { Note } from '../app/notes.ts';
import { type AppView, VIEWS } from '../app/views.ts';
import type { Tab } from '../tab.ts';
import type { Send } from './sends.ts';

const countOf = (marks: string[], mark: string) => marks.filter((each) => each === mark).length;

export class ViewWatch {
  readonly name: string;
  readonly list: string;
  /** What `client.view()` returned. */
  readonly view;
  readonly #tab: Tab;
  readonly #app: AppView;
  #shown: string[] = [];
  #status = 'opening';
  #error: string | undefined;
  #entries = [];

  constructor(tab: Tab, name: string, list: string, view) {
    this.name = name;
    this.list = list;
    this.view = view;
    this.#tab = tab;
    this.#app = VIEWS[name];
  }

  /** Call at every notification. `sent` is a note that this tab has just sent. */
  check(sent?: Send): void {
    const { world, isOpen } = this.#tab;
    if (!isOpen) return;
    const { value, status, error } = this.view;
    const shown = this.#app.marksOf(value);
    world.trace?.(this.#tab.page.name, `shows ${this.name} of ${this.list} as ${status} [${shown}]`);
    if (error) world.count(`state: view error (${error.code})`);
    if (sent && !(this.#app.isPaged && sent.liked.length > 0) && !shown.includes(sent.mark))
      this.#fail('not shown at once', `lacks ${sent.mark}`);
    for (const { payload } of this.view.entries)
      if (!payload.mark.startsWith(this.#tab.account)) this.#fail('accounts mixed', `has ${payload.mark}`);
    if (this.#isExact) {
      this.#checkNoneTwice(shown);
      this.#checkNoneGone(shown);
      this.#checkNoHole();
    }
    this.#shown = shown;
    this.#status = status;
    this.#error = error?.code;
    this.#entries = this.view.entries;
  }

  /** Once the faults have ended and the outbox is empty: how it differs from the server, if it does. */
  findDisagreement(): string | undefined {
    const { value, status, error } = this.view;
    const title = `${this.name} of ${this.list}`;
    // The newest build is the one whose page was loaded last, by the clock.
    const { page, world } = this.#tab;
    const isRolledBack = world.tabs.some(
      (other) =>
        other.isOpen &&
        other.sharesOutboxWith(this.#tab) &&
        other.page.build < 1 &&
        other.page.timeOrigin >= page.timeOrigin,
    );
    if (error?.code === 'unknown-view' && (world.clocksJump || isRolledBack)) return undefined;
    if (status !== 'ready' || error) return `has ${title} as ${status} (${error?.message})`;
    const shown = this.#app.marksOf(value);
    const expected = this.#app.expected(this.#notes, value);
    if (`${shown}` !== `${expected}`) return `shows ${title} as ${shown}, and the server has ${expected}`;
  }

  get #notes(): Note[] {
    return this.#tab.world.history.notesOf(this.#tab.account, this.list);
  }

  /** Otherwise only the end is checked. */
  get #isExact(): boolean {
    const { world, page } = this.#tab;
    return world.backend.hasUpdates && !world.history.wasRewound && !page.device.loadHadNoPlace;
  }

  #checkNoneTwice(shown: string[]): void {
    const { sends, backend } = this.#tab.world;
    const effects = this.#notes.map(({ mark }) => mark);
    for (const mark of shown.filter((each, index) => shown.indexOf(each) < index)) {
      const send = sends.byMark.get(mark);
      if (send?.excuse || (send?.family.retried && backend.forgetsKeys)) continue;
      const entry = this.view.entries.find(({ key }) => key === send?.key);
      // An entry has no generation while only its tab has it.
      const isStranded = entry?.state === 'unknown' && entry.generation === undefined;
      if (isStranded && this.#tab.world.diskFills) send.wasForgotten = true;
      // Until its reply comes, nothing says that an update is this entry's.
      const isUnmatched =
        entry !== undefined &&
        (!backend.namesSends || send.wasForgotten === true || entry.error?.code === 'storage-lost');
      if (countOf(shown, mark) > countOf(effects, mark) + Number(isUnmatched))
        this.#fail('shown twice', `has ${mark} twice`);
    }
  }

  #checkNoneGone(shown: string[]): void {
    const { world, client } = this.#tab;
    const mayBeDropped = world.recordsAreDropped || (world.recordsAreFew && this.#status === 'opening');
    if (mayBeDropped && this.view.status === 'loading') return;
    for (const mark of this.#shown.filter((each) => !shown.includes(each))) {
      const send = world.sends.byMark.get(mark);
      const entry = client.outbox.entries.find(({ key }) => key === send?.key);
      if (send?.excuse || send?.withdrawn || send?.family.discarded || entry?.state === 'failed') continue;
      if (this.#isSkipped(mark) || this.#hasEndedUnseen(send)) continue;
      if (send && this.#hasOutwaitedItsUpdate(send)) continue;
      if (this.#app.isPaged && this.#isOnUnloadedPage(mark, shown)) continue;
      this.#fail('blinked out', `has lost ${mark}`);
    }
  }

  /** Another tab's entry that left while this one was away. How it ended was dropped with the cache. */
  #hasEndedUnseen(send: Send | undefined): boolean {
    const wasUnconfirmed = this.#entries.some(({ key, state }) => key === send?.key && state !== 'sent');
    return this.#tab.world.recordsAreDropped && wasUnconfirmed && send.tab !== this.#tab;
  }

  /** With an opaque cursor, nothing says whether a confirmed entry's update is still to come. */
  #hasOutwaitedItsUpdate({ mark, landedAt, tab }: Send): boolean {
    const { backend, now } = tab.world;
    if (!backend.hasOpaqueCursor || landedAt === undefined) return false;
    // An owner whose build lacks the view has no reason to wait, until this tab has asked it for the view.
    const isRolledBack = tab.world.tabs.some((other) => other.sharesOutboxWith(tab) && other.page.build < 1);
    if (isRolledBack && this.#error !== 'unknown-view') return true;
    const hasUnnamed = !backend.namesSends || backend.strangersPosted;
    return now - landedAt >= (hasUnnamed ? 10_000 : 90_000) || backend.newerThanSnapshot.has(mark);
  }

  /** A new fill has only the newest page, and a like is shown only on its card. */
  #isOnUnloadedPage(mark: string, shown: string[]): boolean {
    const likedBy = (each: string) =>
      this.#tab.world.sends.byMark.get(each)?.liked[0]?.mark ??
      this.#notes.find((note) => note.mark === each)?.likes?.[0].id;
    const liked = likedBy(mark);
    if (liked)
      return !shown.includes(liked) || likedBy(liked) !== undefined || this.#isOnUnloadedPage(liked, shown);
    const cards = this.#notes.filter(({ likes }) => !likes).map((note) => note.mark);
    const oldest = cards.findIndex((each) => this.view.state.has(each));
    return cards.includes(mark) && cards.indexOf(mark) < oldest;
  }

  /** What the server has said is the list as it was at some moment. */
  #checkNoHole(): void {
    const { state, status } = this.view;
    if (status !== 'ready' || this.#app.isPaged) return;
    const [said, real] = [state, this.#app.expected(this.#notes, state)].map((marks) =>
      marks.filter((mark) => !this.#isSkipped(mark)),
    );
    if (said.some((mark, index) => mark !== real[index]))
      this.#fail('wrong state', `has [${said}] from a server with [${real}]`);
  }

  /** An update that the reducer throws on is missing until the next load. */
  #isSkipped(mark: string): boolean {
    return this.name === 'tally' && this.#notes.some((note) => note.poison && note.mark === mark);
  }

  #fail(rule: string, what: string): void {
    const { world, page } = this.#tab;
    const shown = this.#app.marksOf(this.view.value);
    world.fail(rule, `${page.name}'s ${this.name} of ${this.list} ${what}: ${this.view.status} [${shown}]`);
  }
}
