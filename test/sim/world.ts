import type { Device } from './browser/device.ts';
import { History } from './checker/history.ts';
import { Outcomes } from './checker/outcomes.ts';
import { Sends } from './checker/sends.ts';
import { SignOuts } from './checker/sign-outs.ts';
import { Wire } from './checker/wire.ts';
import { Process } from './process.ts';
import { Random } from './random.ts';
import { realm, Scheduler } from './scheduler.ts';
import type { Backend } from './servers/backend.ts';
import type { Tab } from './tab.ts';

export type Trace = (who: string, what: string) => void;

/** What all parts of one schedule share. */
export class World {
  /** The socket's server lacks the protocol's additions. */
  isPlain = false;
  /** `route` and `fallback` are the `routeTransport`, alone and behind the socket. */
  carrier: 'socket' | 'route' | 'fallback' | 'HTTP' = 'socket';
  readonly scheduler = new Scheduler();
  readonly random: Random;
  readonly product;
  /** Runs the user's actions and the faults, and never fails itself. */
  readonly director: Process;
  /** How often each fault and each state of interest occurred. */
  readonly counts = new Map<string, number>();
  readonly trace: Trace | undefined;
  /** The first broken rule. It ends the schedule. */
  failure: { rule: string; detail: string } | undefined;
  /** The longest that a task waits in a busy process. */
  jankMs = 20;
  accounts: string[] = [];
  chatCount = 1;
  /** Those of `VIEWS` that the app has. */
  viewNames: string[] = [];
  hasChatList = false;
  /** The chat list counts the unread among this many of a chat's newest messages. */
  countedMessages = 100;
  clocksJump = false;
  /** The owner's feed may lose its older items. */
  feedIsShort = false;
  /** A view's record may be evicted while no tab has it open. */
  recordsAreFew = false;
  /** Or also dropped while a tab has. */
  recordsAreDropped = false;
  /** A short backlog is enough for a preview. */
  hasPreviews = false;
  /** Emptying the cache may not make room. */
  diskFills = false;
  deployWaitIsShort = false;
  /** The faults have stopped. */
  healed = false;
  readonly devices: Device[] = [];
  /** Closed ones too. */
  readonly tabs: Tab[] = [];
  /** `<account> <chat>` for each membership that ever ended. */
  readonly everLeft = new Set<string>();
  backend: Backend;
  readonly sends = new Sends(this);
  readonly outcomes = new Outcomes(this);
  readonly signOuts = new SignOuts(this);
  readonly history = new History(this);
  readonly wire = new Wire(this);
  readonly forgetHistory = this.history.backUp();
  /** Stuck or frozen until everything else has reached agreement without them. */
  readonly sleepers: Process[] = [];
  /** What ends each fault that is in force. */
  readonly remedies = new Set<() => void>();

  constructor(seed: number, product, write?: (line: string) => void) {
    this.random = new Random(seed);
    this.product = product;
    this.director = new Process(this, 'world');
    this.trace =
      write &&
      ((who, what) => write(`${(this.now / 1000).toFixed(4).padStart(9)}  ${who.padEnd(14)} ${what}`));
  }

  get now(): number {
    return this.scheduler.now;
  }

  /** How long a message between two processes of one machine takes. */
  hopMs(): number {
    const draw = this.random.next();
    return draw < 0.97 ? draw : this.random.next() * this.jankMs;
  }

  after(delayMs: number, action: () => void): void {
    this.director.setTimeout(action, delayMs);
  }

  /** Calls `end` after a random time, or when the schedule cuts all faults short. */
  forAWhile(what: string, end: () => void, longestMs = 30_000): void {
    const remedy = () => {
      if (!this.remedies.delete(remedy)) return;
      this.trace?.('world', `end of ${what}`);
      end();
    };
    this.remedies.add(remedy);
    this.after(this.random.spread(this.random.chance(0.5) ? 5 : 2000, longestMs), remedy);
  }

  count(name: string): void {
    this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }

  /** Counts an event, and puts it in the trace. */
  note(name: string, detail = ''): void {
    this.count(name);
    this.trace?.(realm.scope.name, `* ${name} ${detail}`);
  }

  fail(rule: string, detail: string): void {
    if (this.failure) return;
    this.failure = { rule, detail };
    this.trace?.('checker', `FAILED ${rule}: ${detail}`);
  }
}
