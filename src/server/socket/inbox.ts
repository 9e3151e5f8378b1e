import { type Failure, toFailure } from '../../protocol/errors.ts';
import { type JsonShape, shapeOf } from '../../protocol/json-shape.ts';
import { MAX_FRAME_STRUCTURE, MAX_HELLO_STRUCTURE } from '../../protocol/limits.ts';
import { parseClientFrame } from '../../protocol/parse-client-frame.ts';
import type { ClientFrame } from '../../protocol/wire.ts';
import type { Engine } from '../engine.ts';
import { RATE_LIMITED } from '../errors.ts';
import { NEWCOMERS } from '../fairness/turns.ts';

/** What a message costs besides its length: in memory while it waits, and in time when it is read or written. */
export const MESSAGE_WEIGHT = 2048;
/** What each character of a frame's structure adds. */
const STRUCTURE_WEIGHT = 8;
/** A frame that weighs more is parsed in one turn and served in another. */
const HEAVY_WEIGHT = 256 * 1024;

export interface InboxListener {
  /** What it returns settles when the frame has been answered. It must not throw or reject. */
  frame(frame: ClientFrame): Promise<void> | void;
  fail(failure: Failure): void;
}

interface Waiting {
  text: string;
  shape: JsonShape;
  weight: number;
  frame?: ClientFrame;
}

/** One socket's frames from their arrival to their answer. They take turns, and weigh on their account meanwhile. */
export class Inbox {
  /** Who pays for it. Empty until the credentials have been checked. */
  account = '';
  /** Of the frames that have had no answer. */
  weight = 0;
  /** Settles when every frame that has had its turn has been answered. */
  answered: Promise<unknown> | undefined;
  readonly #environment: Pick<Engine, 'turns' | 'intake'>;
  readonly #listener: InboxListener;
  #waiting: Waiting[] = [];

  constructor(environment: Pick<Engine, 'turns' | 'intake'>, listener: InboxListener) {
    this.#environment = environment;
    this.#listener = listener;
  }

  get isHeavy(): boolean {
    return this.weight > HEAVY_WEIGHT;
  }

  /** The hello, with what rides in it, weighs on the account too. */
  assign(account: string): void {
    this.account = account;
    this.#environment.intake.weigh(account, this.weight);
  }

  /** `messages` is how many it came in. */
  add(text: string, messages: number): void {
    const shape = shapeOf(text);
    const refusal = this.#refusalOf(shape);
    if (refusal) {
      this.#listener.fail(refusal);
      return;
    }
    const weight = text.length + STRUCTURE_WEIGHT * shape.structure + messages * MESSAGE_WEIGHT;
    this.#waiting.push({ text, shape, weight });
    this.#weigh(weight);
    this.#askForTurn();
  }

  /** Resolves after the answers to all frames so far. */
  async settled(): Promise<void> {
    while (this.#waiting.length > 0)
      await new Promise<void>((resolve) => this.#environment.turns.run(this.#party, resolve));
    await this.answered;
  }

  /** Drops the frames that have not had their turn. */
  clear(): void {
    const dropped = this.#waiting;
    this.#waiting = [];
    for (const { weight } of dropped) this.#weigh(-weight);
  }

  /** Sockets without an account share one turn for heavy frames, and so hold up no ordinary hello. */
  get #party(): string | object {
    return this.account || this.isHeavy ? this.account : NEWCOMERS;
  }

  #refusalOf({ structure }: JsonShape): Failure | undefined {
    if (this.#environment.intake.isOverrun(this.account)) return RATE_LIMITED;
    const [what, limit] = this.account ? ['A frame', MAX_FRAME_STRUCTURE] : ['A hello', MAX_HELLO_STRUCTURE];
    if (structure <= limit) return undefined;
    return {
      code: 'frame-too-large',
      message: `${what} has over ${limit} characters outside its string values.`,
    };
  }

  #askForTurn(): void {
    this.#environment.turns.run(this.#party, () => this.#takeTurn());
  }

  #takeTurn(): void {
    const [next] = this.#waiting;
    if (!next) return;
    const isHalfDone = !next.frame && next.weight > HEAVY_WEIGHT;
    try {
      next.frame ??= parseClientFrame(next.text, next.shape);
    } catch (error) {
      this.#listener.fail(toFailure(error, 'invalid-frame'));
      return;
    }
    if (isHalfDone) this.#askForTurn();
    else this.#serve(next.frame, next.weight);
  }

  #serve(frame: ClientFrame, weight: number): void {
    const before = this.answered;
    this.#waiting.shift();
    this.answered = Promise.resolve(this.#listener.frame(frame)).then(() => {
      this.#weigh(-weight);
      return before;
    });
  }

  #weigh(weight: number): void {
    this.weight += weight;
    if (this.account) this.#environment.intake.weigh(this.account, weight);
  }
}
