/** The timed part of every contender's page. All of them run this same code, on the page's own clock. */

/** Each promise resolves with the `performance.now()` of its event. */
interface Send {
  confirmed: Promise<number>;
  stored?: Promise<number>;
  /** The server's answer, where that is not yet the confirmation. */
  replied?: Promise<number>;
}

interface Contender {
  /** Resolves once it is connected and up to date. */
  open(options: { account: string; chat: string }): Promise<void>;
  send(text: string, options?: { timeStored: boolean }): Send;
  /** The confirmed messages that the page holds, in order. */
  texts(): string[] | Promise<string[]>;
  /** Tells it that the network is back. Resolves when `lastText` is both in the page and on disk. */
  catchUp?(lastText: string): Promise<{ visible: number; stored: number }>;
  /** Only the floor is told when an outage ends. */
  reconnect?(): void;
}

export const now = () => performance.now();
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

async function since(start: number, events: Record<string, number | Promise<number>>) {
  const times = {};
  for (const [name, at] of Object.entries(events)) if (at) times[name] = (await at) - start;
  return times;
}

export function drive(contender: Contender) {
  globalThis.bench = {
    ...contender,

    /** All in one task. */
    async burst(texts: string[]) {
      const start = now();
      const sends = texts.map((text) => contender.send(text));
      const confirmed = Math.max(...(await Promise.all(sends.map((send) => send.confirmed))));
      return since(start, { confirmed, replied: sends.at(-1).replied });
    },

    /** Each send finds the contender idle. */
    async oneByOne(texts: string[], { pauseMs = 0, timeStored = false } = {}) {
      const samples = [];
      for (const text of texts) {
        const start = now();
        samples.push(await since(start, contender.send(text, { timeStored })));
        await sleep(pauseMs);
      }
      return samples;
    },

    async timeCatchUp(lastText: string) {
      const start = now();
      return since(start, await contender.catchUp(lastText));
    },
  };
}
