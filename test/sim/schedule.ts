/**
 * One schedule:
 *
 *     draw a setup -> actions and faults, interleaved -> faults end -> users deal with what failed -> all agree
 */
import { ACTIONS, sendNote } from './actions.ts';
import { Aftermath } from './aftermath.ts';
import { FAULTS } from './faults/index.ts';
import { type Deadline, drawPlan, type Plan } from './plan.ts';
import { Tab } from './tab.ts';
import { World } from './world.ts';

const MAX_STEPS = 300_000;
/** Beside those, for the heartbeats of a schedule that has to wait an hour. */
const MAX_STEPS_PER_MS = 0.2;

export interface RunOptions {
  /** See `drawPlan`. */
  focus?: string[];
  /** Takes the trace, line by line. */
  write?: (line: string) => void;
}

export interface Result {
  seed: number;
  failure: World['failure'];
  counts: World['counts'];
  steps: number;
  virtualMs: number;
}

class Schedule {
  readonly #world: World;
  readonly #plan: Plan;
  #waiting: { step: number; wake(): void } | undefined;
  #done = false;

  constructor(world: World, plan: Plan) {
    this.#world = world;
    this.#plan = plan;
  }

  run(): Promise<void> {
    const world = this.#world;
    const { scheduler, director } = world;
    scheduler.betweenSteps = () => {
      if (scheduler.steps >= this.#waiting?.step) {
        director.setImmediate(this.#waiting.wake);
        this.#waiting = undefined;
      }
      if (scheduler.steps > MAX_STEPS + MAX_STEPS_PER_MS * world.now)
        world.fail('livelock', `still busy after ${scheduler.steps} steps`);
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

  async #direct(): Promise<void> {
    const world = this.#world;
    const plan = this.#plan;
    const { random, backend, director } = world;
    backend.start();
    await director.sleep(1);
    for (const device of world.devices) {
      for (let left = random.pick([1, 1, 2, 2, 3]); left > 0; left--)
        new Tab(device, random.pick(world.accounts));
    }
    await director.sleep(random.chance(0.7) ? 400 : 1);

    const faultShare = random.pick([0.15, 0.3, 0.5]);
    for (let left = plan.length; left > 0; left--) {
      if (random.chance(faultShare)) this.#strike(random.pick(plan.faults));
      else this.#act(random.pick(plan.actions));
      await this.#pause();
    }
    if (plan.deadline) await this.#timeRecovery(plan.faults[0], plan.deadline);
    else await director.sleep(random.spread(2, 20_000));
    await this.#heal();
    await new Aftermath(world).converge();
    if (world.sleepers.length > 0) {
      world.note('state: agreement reached beside a stuck worker or frozen tab');
      for (const sleeper of world.sleepers.splice(0)) sleeper.resume();
      await new Aftermath(world).converge();
    }
    world.sends.checkNoneLost();
    // Memory can be right while the disk is wrong, most of all after two owners have overlapped.
    if (world.counts.has('state: lock stolen') || random.chance(0.1)) {
      world.note('state: all read back from disk');
      for (const { pages, workers } of world.devices)
        for (const context of [...pages, ...workers]) context.kill();
      await new Aftermath(world).converge();
    }
    if (world.tabs.some(({ sawRestored }) => sawRestored)) world.count('state: restored message shown');
  }

  async #timeRecovery(fault: string, { afterMs, withinMs, isMet }: Deadline): Promise<void> {
    const world = this.#world;
    // Each failure in a row lengthens the backoff, so the deadline is for a fault that comes out of the blue.
    await world.director.sleep(30_000);
    this.#strike(fault);
    if (afterMs > 0) await world.director.sleep(afterMs);
    let send;
    const tab = world.random.pick(world.tabs);
    tab.act(() => {
      send = sendNote(tab, { list: 'timed' });
    });
    await world.director.sleep(withinMs);
    world.count(`state: recovery timed (${fault})`);
    if (!isMet(send)) world.fail('slow recovery', `${send.mark} still waits ${withinMs} ms after "${fault}"`);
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
    for (const { tampering, meddling } of devices) {
      if (tampering) tampering.frames = 0;
      meddling.before = meddling.after = 0;
    }
    // The views come back with the next deploy.
    for (const device of world.viewNames.length > 0 ? devices : []) {
      const builds = world.tabs.filter(({ page }) => page.device === device).map(({ page }) => page.build);
      if (Math.min(...builds) >= 1) continue;
      device.build = Math.max(0, ...builds) + 1;
      for (const account of world.accounts) new Tab(device, account);
    }
    do {
      for (const remedy of remedies) remedy();
      await world.director.sleep(5);
    } while (remedies.size > 0);
  }
}

/** Schedules share one database and one bundle, so run them one at a time. */
export async function runSchedule(
  product,
  seed: number,
  { focus = [], write }: RunOptions = {},
): Promise<Result> {
  const world = new World(seed, product, write);
  const unhandled = (error) => world.fail('unhandled rejection', error?.stack ?? String(error));
  process.on('unhandledRejection', unhandled);
  await new Schedule(world, drawPlan(world, focus)).run();
  // Node reports unhandled rejections only now.
  await new Promise(setImmediate);
  process.off('unhandledRejection', unhandled);
  const { failure, counts, scheduler } = world;
  return { seed, failure, counts, steps: scheduler.steps, virtualMs: scheduler.now };
}

/** The first of seeds 1 to `count` that fails. */
export async function findFailure(product, focus: string[], count: number): Promise<Result | undefined> {
  for (let seed = 1; seed <= count; seed++) {
    const result = await runSchedule(product, seed, { focus });
    if (result.failure) return result;
  }
}
