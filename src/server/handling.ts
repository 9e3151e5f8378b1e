/**
 * One run of the app's code, which has a database transaction only while it uses it.
 *
 * When the code waits for something else, such as the network, its owner gives the transaction up, so nobody waits
 * with it. When the code goes on, the calls that it has made are repeated in a new transaction. If each gives what it
 * gave before, the code cannot tell that it was ever away. If not, the owner must run it again from the start.
 */
import { isDeepStrictEqual } from 'node:util';
import { isPending } from './awaitable.ts';
import type { Awaitable } from './handlers.ts';
import { type Sql, type SqlParams, transactionEnded } from './sql/database.ts';
import { type Timer, timedOut } from './timers.ts';

/** Code that waits between every two statements would have them repeated without end. */
const MAX_REPEATED_CALLS = 5000;

/** `spoilt`: what the code has seen no longer holds, or it has run past its allowance. */
export type Stop = 'settled' | 'waiting' | 'spoilt';

type Result = { value: unknown } | { error: unknown };
type Action<Place> = (place: Place) => unknown;

interface Call<Place> {
  action: Action<Place>;
  resolve(value: never): void;
  reject(error: unknown): void;
}

export interface HandlingSettings {
  timeoutMs: number;
  /** Calls back once code that is not waiting for anything would have gone on. */
  afterPause(callback: () => void): void;
}

export class Handling<Place> {
  readonly #settings: HandlingSettings;
  readonly #calls: Call<Place>[] = [];
  readonly #journal: { action: Action<Place>; seen: unknown }[] = [];
  #code: (() => unknown) | undefined;
  #result: Result | undefined;
  #hasEnded = false;
  #place: Place | undefined;
  /** The place, while it is the code's and no call is under way there. */
  #freePlace: Place | undefined;
  #repeated = 0;
  /** Tells whoever waits that the code has stirred, or that a pause has passed in which it did not. */
  #wake: ((hasStirred: boolean) => void) | undefined;
  #waits = 0;
  #isTimingPause = false;
  #startedAt = 0;
  #deadline: Timer | undefined;

  constructor(settings: HandlingSettings, code: () => unknown) {
    this.#settings = settings;
    this.#code = code;
  }

  /** The code has returned, thrown, run out of time or been abandoned. */
  get isOver(): boolean {
    return this.#hasEnded || this.#result !== undefined;
  }

  /** What the code returned. It throws what the code threw. */
  value(): unknown {
    const result = this.#result ?? { error: transactionEnded() };
    if ('error' in result) throw result.error;
    return result.value;
  }

  /** For the code: has `action` done in the transaction, after its earlier calls. */
  call<T>(action: (place: Place) => Awaitable<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.isOver) throw transactionEnded();
      this.#calls.push({ action, resolve, reject });
      this.stir();
    });
  }

  /** The place, if the code could use it this moment. */
  get freePlace(): Place | undefined {
    return this.#calls.length > 0 || this.isOver ? undefined : this.#freePlace;
  }

  /** `call`, for an action that only touches memory, while there is a `freePlace`. That needs no turn of the owner's. */
  callAtOnce<T>(action: (place: Place) => T): T {
    try {
      const value = action(this.#freePlace as Place);
      this.#journal.push({ action, seen: copyRows(value) });
      return value;
    } catch (error) {
      this.#journal.push({ action, seen: String(error) });
      throw error;
    }
  }

  stir(): void {
    this.#tell(true);
  }

  /** Starts the code. If that was all of it, this returns true, and there is nothing to attend to. */
  start(place: Place): boolean {
    const code = this.#code;
    if (!code) return false;
    this.#code = undefined;
    this.#place = this.#freePlace = place;
    this.#startedAt = Date.now();
    try {
      const value = code();
      if (isPending(value)) this.#await(value);
      else this.#settle({ value });
    } catch (error) {
      this.#settle({ error });
    }
    return this.#result !== undefined && this.#calls.length === 0;
  }

  /** Serves the code's calls at `place` until it stops. It starts code that has not begun. */
  async attend(place: Place, allowanceMs = Number.POSITIVE_INFINITY): Promise<Stop> {
    const until = Date.now() + allowanceMs;
    const hasMoved = this.#place !== undefined && this.#place !== place;
    this.#place = place;
    this.start(place);
    // A refusal was right when it was decided, and has no effects to bring back.
    if (hasMoved && this.#result && 'error' in this.#result) return 'settled';
    if (hasMoved && !(await this.#repeat(place))) return 'spoilt';
    for (;;) {
      const call = this.#calls[0];
      this.#freePlace = undefined;
      if (call && Date.now() > until) return 'spoilt';
      if (call) await this.#serve(this.#calls.shift() as Call<Place>, place);
      else if (this.#result) return 'settled';
      else if (!(await this.#stirsSoon(place))) return 'waiting';
    }
  }

  /** Resolves when code that was waiting needs attention again. */
  async stirred(): Promise<void> {
    if (this.#calls.length > 0 || this.isOver) return;
    await new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** Shuts the code out. Its owner must call this, however the code stopped. */
  end(): void {
    this.#hasEnded = true;
    clearTimeout(this.#deadline);
    this.#refuseCalls();
  }

  #await(pending: Promise<unknown>): void {
    Promise.resolve(pending).then(
      (value) => this.#settle({ value }),
      (error) => this.#settle({ error }),
    );
  }

  #settle(result: Result): void {
    this.#result ??= result;
    this.stir();
  }

  async #serve({ action, resolve, reject }: Call<Place>, place: Place): Promise<void> {
    try {
      const value = await action(place);
      this.#journal.push({ action, seen: copyRows(value) });
      resolve(value as never);
    } catch (error) {
      this.#journal.push({ action, seen: String(error) });
      reject(error);
    }
  }

  async #repeat(place: Place): Promise<boolean> {
    this.#repeated += this.#journal.length;
    if (this.#repeated > MAX_REPEATED_CALLS + this.#journal.length) return false;
    for (const { action, seen } of this.#journal) {
      const again = await (async () => copyRows(await action(place)))().catch(String);
      if (!isDeepStrictEqual(again, seen)) return false;
    }
    return true;
  }

  #stirsSoon(place: Place): Promise<boolean> {
    this.#freePlace = place;
    this.#waits += 1;
    if (!this.#isTimingPause) this.#timePause();
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  /** Most code is over before its first pause, and so never needs a timer. */
  #timePause(): void {
    const waits = this.#waits;
    this.#isTimingPause = true;
    this.#settings.afterPause(() => {
      this.#isTimingPause = false;
      if (this.isOver) return;
      this.#deadline ??= this.#setDeadline();
      if (waits === this.#waits) this.#tell(false);
      else this.#timePause();
    });
  }

  #setDeadline(): Timer {
    const { timeoutMs } = this.#settings;
    const giveUp = () => {
      if (this.isOver) return;
      this.#refuseCalls();
      this.#settle({ error: timedOut('A handler', timeoutMs) });
    };
    return setTimeout(giveUp, timeoutMs - Math.max(0, Date.now() - this.#startedAt));
  }

  #tell(hasStirred: boolean): void {
    const wake = this.#wake;
    this.#wake = undefined;
    this.#freePlace = undefined;
    wake?.(hasStirred);
  }

  #refuseCalls(): void {
    for (const { reject } of this.#calls.splice(0)) reject(transactionEnded());
  }
}

/** The code may change the rows that it is given. */
function copyRows(value: unknown): unknown {
  return Array.isArray(value) ? value.map((row) => (typeof row === 'object' ? { ...row } : row)) : value;
}

/** The statements of code that has a `Handling`. `enter` gives the transaction that is open at its place. */
export function sqlOf<Place>(handling: Handling<Place>, enter: (place: Place) => Awaitable<Sql>): Sql {
  return {
    all<Row>(text: string, params?: SqlParams) {
      const copy = copyParams(params);
      return handling.call(async (place) => (await enter(place)).all<Row>(text, copy));
    },
    run(text, params) {
      const copy = copyParams(params);
      return handling.call(async (place) => (await enter(place)).run(text, copy));
    },
  };
}

/** A statement may be repeated after the code has reused its lists. */
function copyParams(params: SqlParams | undefined): SqlParams | undefined {
  return params?.map((param) => (Array.isArray(param) ? param.slice() : param));
}
