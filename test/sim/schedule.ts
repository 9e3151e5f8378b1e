/**
 * One schedule:
 *
 *     draw a setup -> actions and faults, interleaved -> faults end -> users deal with what failed -> all agree
 */
import { ACTIONS, isStopped, retry, withdraw } from './actions.ts';
import { ACCOUNTS, CHANNELS } from './backend.ts';
import { Device } from './browser/device.ts';
import { findDisagreement } from './checker/agreement.ts';
import { FAULTS } from './faults.ts';
import { Tab } from './tab.ts';
import { World } from './world.ts';

const MAX_STEPS = 300_000;
/** Twice the longest chain of backoffs, deadlines and heartbeats that a recovery can need. */
const CONVERGENCE_MS = 300_000;
/** After the clock is set back, a wait that the server asked for can last up to its cap of an hour. */
const CONVERGENCE_AFTER_JUMP_MS = 3_600_000 + CONVERGENCE_MS;

export interface Result {
  seed: number;
  failure: World['failure'];
  counts: World['counts'];
  steps: number;
  virtualMs: number;
}

class Schedule {
  readonly #world: World;
  readonly #faults: string[];
  readonly #actions: string[];
  readonly #retries = new Map<string, number>();
  #waiting: { step: number; wake(): void } | undefined;
  #done = false;

  /** Each schedule uses a few kinds of fault and of action, so that those few meet often. */
  constructor(world: World) {
    const { random, product } = world;
    const isLarge = random.chance(0.1);
    this.#world = world;
    this.#faults = random.sample(Object.keys(FAULTS), isLarge ? random.int(5, 20) : random.int(1, 4));
    if (random.chance(0.25)) this.#faults.push('worker dies');
    this.#actions = ['send', ...random.sample(Object.keys(ACTIONS), random.int(1, 6))];
    if (this.#faults.some((name) => /upload|media/.test(name))) this.#actions.push('send files');
    this.length = isLarge ? random.int(20, 60) : random.int(4, 20);

    world.accounts = ACCOUNTS.slice(0, random.chance(0.2) || this.#has('cookie switches') ? 2 : 1);
    world.chatCount = random.int(1, 3);
    world.jankMs = random.pick([2, 20, 20, 300]);
    world.clocksJump = this.#has('clock jumps');
    const limits = Object.keys(product.limits).sort();
    const small = random.chance(0.5) ? limits.filter(() => random.chance(0.5)) : [];
    for (const name of limits) product.limits[name](small.includes(name));
    world.trace?.('world', `faults: ${this.#faults.join('; ')}`);
    world.trace?.('world', `small limits: ${small.join(' ')}`);
    for (const name of random.chance(0.2) ? ['A', 'B'] : ['A']) this.#addDevice(name);
  }

  run(): Promise<void> {
    const world = this.#world;
    const { scheduler, director } = world;
    scheduler.betweenSteps = () => {
      if (scheduler.steps >= this.#waiting?.step) {
        director.setImmediate(this.#waiting.wake);
        this.#waiting = undefined;
      }
      if (scheduler.steps > MAX_STEPS) world.fail('livelock', `still busy after ${MAX_STEPS} steps`);
      return this.#done || world.failure !== undefined;
    };
    director.setImmediate(() =>
      this.#direct().then(
        () => {
          this.#done = true;
        },
        (error) => director.reportError(error),
      ),
    );
    return scheduler.run();
  }

  #has(fault: string): boolean {
    return this.#faults.includes(fault);
  }

  #addDevice(name: string): void {
    const world = this.#world;
    const { random, product, backend } = world;
    const options = {
      sharedWorkers: random.chance(0.75),
      extendedLifetime: random.chance(0.4),
      script: () =>
        product.startWorker({
          transport: product.webSocketTransport({ url: '/sync' }),
          upload: backend.upload,
        }),
    };
    const device = new Device(world, name, options);
    if (this.#has('cookie switches') || random.chance(0.1)) device.cookie = ACCOUNTS[0];
    world.devices.push(device);
    world.count(`setup: ${options.sharedWorkers ? 'SharedWorker' : 'no SharedWorker'}`);
    if (options.sharedWorkers && options.extendedLifetime) world.count('setup: extendedLifetime');
    if (name === 'B') world.count('setup: two devices');
    if (name === 'A' && world.accounts.length > 1) world.count('setup: two accounts');
    world.trace?.(name, JSON.stringify({ ...options, cookie: device.cookie }));
  }

  async #direct(): Promise<void> {
    const world = this.#world;
    const { random, backend, director } = world;
    backend.start(async (tx) => {
      for (let left = random.pick([0, 0, 2, 6]); left > 0; left--)
        await backend.chat.post(tx, CHANNELS[0], { from: 'cy', body: { mark: `cy-${left}` } });
    });
    await director.sleep(1);
    for (const device of world.devices) {
      for (let left = random.pick([1, 1, 2, 2, 3]); left > 0; left--)
        new Tab(device, random.pick(world.accounts));
    }
    await director.sleep(random.chance(0.7) ? 400 : 1);

    const faultShare = random.pick([0.15, 0.3, 0.5]);
    for (let left = this.length; left > 0; left--) {
      if (random.chance(faultShare)) this.#strike(random.pick(this.#faults));
      else this.#act(random.pick(this.#actions));
      await this.#pause();
    }
    await director.sleep(random.spread(2, 20_000));
    await this.#heal();
    await this.#converge();
    world.sends.checkNoneLost();
    if (world.tabs.some(({ sawRestored }) => sawRestored)) world.count('state: restored message shown');
  }

  /** Mostly a count of steps, because work comes in bursts and a moment on the clock would miss them. */
  #pause(): Promise<void> {
    const { random, scheduler, director } = this.#world;
    if (random.chance(0.15)) return director.sleep(random.spread(10, 12_000));
    return new Promise((wake) => {
      this.#waiting = { step: scheduler.steps + Math.floor(random.spread(1, 80)), wake };
      director.setTimeout(wake, 300);
    }).then(() => {
      this.#waiting = undefined;
    });
  }

  #strike(fault: string): void {
    const world = this.#world;
    world.trace?.('world', `FAULT ${fault}`);
    if (FAULTS[fault](world) !== false) world.count(`fault: ${fault}`);
  }

  #act(action: string): void {
    const world = this.#world;
    const perform = (tab: Tab) => ACTIONS[action](tab) !== false && world.note(`action: ${action}`);
    const tab = world.random.pick(world.tabs.filter(({ isUsable }) => isUsable));
    if (tab) tab.act(perform);
    else new Tab(world.random.pick(world.devices), world.random.pick(world.accounts), perform);
  }

  async #heal(): Promise<void> {
    const world = this.#world;
    const { backend, devices, remedies } = world;
    world.trace?.('world', 'FAULTS END');
    world.healed = true;
    for (const name in backend.next) backend.next[name] = 0;
    for (const { tampering } of devices) if (tampering) tampering.frames = 0;
    do {
      for (const remedy of remedies) remedy();
      await world.director.sleep(5);
    } while (remedies.size > 0);
  }

  async #converge(): Promise<void> {
    const world = this.#world;
    const deadline = world.now + (world.clocksJump ? CONVERGENCE_AFTER_JUMP_MS : CONVERGENCE_MS);
    for (let pauseMs = 150; ; pauseMs = Math.min(1.5 * pauseMs, 20_000)) {
      this.#reopenOutboxes();
      await world.director.sleep(pauseMs);
      const tabs = world.tabs.filter(({ isUsable }) => isUsable);
      // In the tab's own task, because reading the outbox is a request of that tab.
      for (const tab of tabs) tab.act(() => this.#tidy(tab, tabs));
      await world.director.sleep(3 * world.jankMs + 5);
      const problem = this.#findProblem(tabs);
      if (!problem) return;
      if (world.now > deadline) return world.fail('no agreement', problem);
    }
  }

  #findProblem(tabs: Tab[]): string | undefined {
    const world = this.#world;
    const { backend } = world;
    if (tabs.some((tab) => !tab.isUsable || !tab.hasListed)) return 'a tab cannot list its outbox';
    if (!backend.blockedChat) {
      const closing = world.tabs.find(
        ({ page, awaited }) => !page.dead && awaited.size > 0 && !tabs.includes(page),
      );
      const problem = findDisagreement(world, tabs);
      return (
        problem ??
        (closing && `${closing.page.name} waits for ${[...closing.awaited].map(({ name }) => name)}`)
      );
    }
    // Lanes never block each other: the blocked one is freed only once all the others have drained.
    const held = tabs
      .flatMap(({ client }) => client.outbox.entries)
      .find(({ payload }) => payload.chat !== backend.blockedChat);
    if (held) return `${JSON.stringify(held)} waits beside a blocked lane`;
    backend.blockedChat = undefined;
    return 'a lane was blocked';
  }

  /** Every account that was used on a device signs in there again. */
  #reopenOutboxes(): void {
    const { tabs } = this.#world;
    for (const tab of tabs) {
      if (!tabs.some((other) => other.isOpen && other.sharesOutboxWith(tab)))
        new Tab(tab.page.device, tab.account);
    }
  }

  /** The user retries what has failed, and discards what can't succeed. */
  #tidy(tab: Tab, tabs: Tab[]): void {
    const { client, page, account, world } = tab;
    const { device } = page;
    if (!tab.hasListed) {
      tab.expect('list', client.outbox.list(), (error) => {
        tab.hasListed ||= !error;
      });
    }
    // A cookie serves one account at a time. Its socket stays open when the cookie moves on.
    const isOnline = (other: Tab) => other.client.status.connection === 'online';
    if (device.cookie && device.cookie !== account) {
      const rivals = tabs.filter((other) => other.page.device === device && other.account === device.cookie);
      if (!isOnline(tab) && rivals.every(isOnline)) {
        device.cookie = account;
        page.dispatch('focus');
      }
    }
    for (const entry of client.outbox.entries.filter(isStopped)) {
      const tries = this.#retries.get(entry.key) ?? 0;
      const { code } = entry.error;
      this.#retries.set(entry.key, tries + 1);
      if (tries < 2 || !this.#isHopeless(tab, entry)) {
        retry(tab, entry);
      } else {
        world.count(`state: entry discarded for good (${code})`);
        withdraw(tab, entry, 'discard');
      }
    }
  }

  #isHopeless({ world, account }: Tab, { key, error, payload }): boolean {
    const send = world.sends.byKey.get(key);
    const target = send?.target;
    if (error.code === 'forbidden') return world.everLeft.has(`${account} ${payload.chat}`);
    if (error.code === 'files-lost') return !send.savedAt || send.excuse !== undefined;
    // Its message is gone, or never arrived.
    if (error.code === 'not-found') return !target?.landed || target.withdrawn || target.excuse !== undefined;
    return error.code === 'parent-failed' && !target.landed;
  }
}

/** Schedules share one database and one bundle, so run them one at a time. */
export async function runSchedule(product, seed: number, write?: (line: string) => void): Promise<Result> {
  const world = new World(seed, product, write);
  const unhandled = (error) => world.fail('unhandled rejection', error?.stack ?? String(error));
  process.on('unhandledRejection', unhandled);
  await new Schedule(world).run();
  // Node reports unhandled rejections only now.
  await new Promise(setImmediate);
  process.off('unhandledRejection', unhandled);
  const { failure, counts, scheduler } = world;
  return { seed, failure, counts, steps: scheduler.steps, virtualMs: scheduler.now };
}
