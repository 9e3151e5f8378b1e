import type { Failure } from '../protocol/errors.ts';
import type { Command, CommandBody, TabMessage } from '../worker/api.ts';
import { readStashes, removeStash, type Stash, setAside, writeStash } from './stash.ts';

/** An owner's first failure is often a closed connection, which the next owner simply opens again. */
const MAX_FAILURES = 2;

/** After an error, `mayBeSaved` says that some owner may have been offered the command, and never said what became of it. */
export type Done = (error: Failure | undefined, mayBeSaved: boolean) => void;

interface Unsaved {
  command: Command;
  done: Done;
  failures: number;
  mayBeSaved?: boolean;
}

/** This tab's commands, each kept until it is saved, and the stashes that it hands over for closed tabs. */
export class Commands {
  /** Of the unsaved payloads. */
  bytes = 0;
  hasStashed = false;
  readonly #account: string;
  readonly #tab: string;
  readonly #report: (problem: Failure) => void;
  #unsaved: Unsaved[] = [];
  #lastNumber = 0;
  #offeredNumber = 0;
  #offeredStashes: Stash[] = [];
  #stashesMayWait = true;

  constructor(account: string, tab: string, report: (problem: Failure) => void) {
    this.#report = report;
    this.#account = account;
    this.#tab = tab;
  }

  get count(): number {
    return this.#unsaved.length;
  }

  get unoffered(): number {
    return this.#lastNumber - this.#offeredNumber;
  }

  push(body: CommandBody, done: Done): void {
    // Otherwise each keystroke would be kept while there is no owner, and could crowd sends out of a stash.
    if (body.t === 'set')
      this.#unsaved = this.#unsaved.filter(
        ({ command }) => command.t !== 'set' || command.local.key !== body.local.key,
      );
    this.#unsaved.push({ command: Object.assign(body, { n: ++this.#lastNumber }), done, failures: 0 });
    if (body.t === 'send') this.bytes += body.draft.size;
  }

  noticeStash(): void {
    this.#stashesMayWait = true;
  }

  /** There is a new owner, which has been offered nothing yet. */
  rewind(): void {
    this.#takeBack(true);
    this.#offeredStashes = [];
    this.noticeStash();
  }

  /** Stashes go first: they were sent before anything that this tab still holds. */
  takeOffers(): TabMessage[] {
    const offers: TabMessage[] = [];
    for (const stash of this.#stashesMayWait ? readStashes(this.#account, this.#report) : []) {
      if (stash.tab === this.#tab || this.#offeredStashes.some(({ key }) => key === stash.key)) continue;
      this.#offeredStashes.push(stash);
      offers.push({ t: 'commands', tab: stash.tab, commands: stash.commands, stash: stash.key });
    }
    this.#stashesMayWait = false;

    const from = this.#unsaved.findLastIndex(({ command }) => command.n <= this.#offeredNumber) + 1;
    const commands = this.#unsaved.slice(from).map(({ command }) => command);
    if (commands.length > 0) offers.push({ t: 'commands', tab: this.#tab, commands: pack(commands) });
    this.#offeredNumber = this.#lastNumber;
    return offers;
  }

  saved(tab: string, n: number): void {
    if (tab === this.#tab) this.#finish(({ command }) => command.n <= n);
    this.#offeredStashes = this.#offeredStashes.filter((stash) => {
      const isSaved = stash.tab === tab && (stash.commands.at(-1)?.n ?? 0) <= n;
      if (isSaved) removeStash(stash);
      return !isSaved;
    });
  }

  /** The owner could not read it. */
  dropStash(key: string): void {
    this.#offeredStashes = this.#offeredStashes.filter((stash) => stash.key !== key);
    this.#report(setAside(key));
  }

  /** `aborted`: the transaction of the owner that had the commands. `owner`: some other failure. `final`: no owner is coming. */
  fail(error: Failure, cause: 'aborted' | 'owner' | 'final'): void {
    this.#takeBack(cause !== 'aborted');
    this.#finish((unsaved) => cause === 'final' || ++unsaved.failures >= MAX_FAILURES, error);
  }

  /** `failed` are sends that could not be saved, and exist only in this tab. They come back as failed. */
  stash(failed: CommandBody[]): void {
    // Another tab may hand them over, and this one may come back from bfcache and find no owner to tell it so.
    for (const unsaved of this.#unsaved) unsaved.mayBeSaved = true;
    const commands = [
      ...this.#unsaved.map(({ command }) => command),
      ...failed.map((body) => ({ ...body, n: ++this.#lastNumber })),
    ];
    if (commands.length === 0) return;
    writeStash(this.#account, this.#tab, commands);
    this.hasStashed = true;
  }

  /** Back from bfcache, the tab offers its commands itself. Another tab may have offered them already. */
  unstash(): void {
    for (const { command } of this.#unsaved) if (command.t === 'send') command.draft.frozen = true;
    for (const stash of readStashes(this.#account)) if (stash.tab === this.#tab) removeStash(stash);
  }

  /** What was offered must be offered again. Its owner may have sent it, from storage that is cleared since. */
  #takeBack(mayBeSaved: boolean): void {
    for (const unsaved of this.#unsaved) {
      const { command } = unsaved;
      if (command.n > this.#offeredNumber) break;
      unsaved.mayBeSaved ||= mayBeSaved;
      if (command.t === 'send') command.draft.frozen = true;
    }
    this.#offeredNumber = 0;
  }

  #finish(isOver: (unsaved: Unsaved) => boolean, error?: Failure): void {
    const over: Unsaved[] = [];
    const left: Unsaved[] = [];
    for (const unsaved of this.#unsaved) (isOver(unsaved) ? over : left).push(unsaved);
    this.#unsaved = left;
    for (const { command, done, mayBeSaved = false } of over) {
      if (command.t === 'send') this.bytes -= command.draft.size;
      done(error, mayBeSaved || !error);
    }
  }
}

/** JSON crosses a port several times faster than the objects do, but can't carry files. */
function pack(commands: Command[]): Command[] | string {
  return commands.some((command) =>
    command.t === 'set' ? command.local.blob : 'blobs' in command && command.blobs,
  )
    ? commands
    : JSON.stringify(commands);
}
