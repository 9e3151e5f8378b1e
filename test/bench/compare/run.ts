import { setTimeout as sleep } from 'node:timers/promises';
import { Backend } from '../harness/backend.ts';
import { assertSameTexts, makeTexts } from '../harness/texts.ts';
import { Visit } from '../harness/visit.ts';

/** Each contender's folder, and what its `open` is given. */
const CONTENDERS = {
  ours: { app: 'tabpost' },
  floor: { app: 'floor' },
  bare: { app: 'bare' },
  replicache: { app: 'replicache' },
  replicacheEager: { app: 'replicache', eager: true },
  tanstack: { app: 'tanstack' },
  tanstackStrict: { app: 'tanstack', strict: true },
  socketIo: { app: 'socket-io' },
};

/** Replicache writes to disk at most twice a second. After this long, nobody has work left from the warm-up. */
const SETTLE_MS = 600;

/** Gives `use` a function that starts a run of any of these contenders. Their servers last until it ends. */
export async function withContenders(browser, names: string[], use) {
  const backends = new Map<string, Backend>();
  try {
    for (const name of names) backends.set(name, await Backend.start(`contenders/${CONTENDERS[name].app}`));
    return await use(async (name, options) =>
      Run.open(name, await Visit.start(browser, backends.get(name), options)),
    );
  } finally {
    for (const backend of backends.values()) await backend.stop();
  }
}

/** One contender in one tab, with a record of what its chat must hold. */
export class Run {
  name = '';
  visit: Visit;
  tab;
  #expected: string[] = [];

  static async open(name: string, visit: Visit) {
    const run = Object.assign(new Run(), { name, visit, tab: await visit.openTab() });
    await run.call('open', { ...CONTENDERS[name], account: visit.account, chat: visit.chat });
    return run;
  }

  /** Calls a method of contenders/driver.ts in the page. */
  call(method: string, ...args: unknown[]) {
    return this.tab.evaluate((method, args) => bench[method](...args), method, args);
  }

  /** New messages, which `finish` will look for. */
  texts(count: number) {
    const texts = makeTexts(count);
    this.#expected = this.#expected.concat(texts);
    return texts;
  }

  async warmUp() {
    await this.call('oneByOne', this.texts(5));
    await this.call('burst', this.texts(50));
    await sleep(SETTLE_MS);
  }

  /** Checks that both ends hold every message once and in order. A page may keep only the `newest`. */
  async finish(newest = Infinity) {
    await this.visit.assertServerHas(this.#expected);
    const inPage = await this.call('texts');
    assertSameTexts(`The page of ${this.name}`, inPage.slice(-newest), this.#expected.slice(-newest));
    await this.visit.end();
  }
}
