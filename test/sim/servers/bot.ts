/** Answers a message that asks for it with a streamed one, and knows what it generated. */
import type { Process } from '../process.ts';
import type { World } from '../world.ts';

export interface Reply {
  mark: string;
  /** The server that writes it. */
  writer: Process;
  /** What has been yielded so far. */
  text: string;
  /** `holding` has yielded everything, and ends only once all tabs show that. */
  phase: 'writing' | 'holding' | 'returned' | 'thrown';
  /** A user has asked to stop it. */
  stopAsked?: boolean;
}

/** Among them are the two halves of a surrogate pair, and a piece too long for a signal. */
const PIECES = [
  ['a'],
  ['some words'],
  ['enough for a signal of its own'],
  ['\ud83d', '\ude00'],
  ['long '.repeat(110)],
];

export class Bot {
  readonly replies = new Map<string, Reply>();
  readonly #world: World;
  #mayHold = true;

  constructor(world: World) {
    this.#world = world;
  }

  /** The chat module's `onMessage`. */
  readonly onMessage = async ({ body }, tx): Promise<void> => {
    if (!body.asks) return;
    const { backend, random } = this.#world;
    const mark = `bot-${this.replies.size}`;
    const text = random.pick(['', 'Well: ']);
    const reply: Reply = { mark, writer: backend.process, text, phase: 'writing' };
    this.replies.set(mark, reply);
    await backend.chat.stream(tx, tx.chat, { from: 'bot', body: { mark, text } }, () =>
      this.#generate(reply),
    );
  };

  /** Lets every reply end. Returns whether they could not before. */
  release(): boolean {
    const wasHolding = this.#mayHold && this.replies.size > 0;
    if (wasHolding) this.#mayHold = false;
    return wasHolding;
  }

  isHeld(mark: string): boolean {
    const { phase, writer } = this.replies.get(mark);
    return this.#mayHold && phase === 'holding' && !writer.dead;
  }

  async *#generate(reply: Reply) {
    const { random } = this.#world;
    for (let left = random.int(0, 8); left > 0; left--) {
      for (const piece of [`[${left}]`, ...random.pick(PIECES)]) {
        await reply.writer.sleep(random.spread(2, 600));
        reply.text += piece;
        yield piece;
      }
    }
    if (random.chance(0.4)) reply.phase = 'holding';
    while (reply.phase === 'holding' && this.#mayHold) {
      await reply.writer.sleep(1000);
      yield '';
    }
    reply.phase = random.chance(0.15) ? 'thrown' : 'returned';
    if (reply.phase === 'thrown') throw new Error('Planned.');
  }
}
