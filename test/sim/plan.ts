/** Each schedule uses only a few kinds of fault and of action, so that those few meet often. */
import { ACTIONS } from './actions.ts';
import { ACCOUNTS } from './backend.ts';
import { Device } from './browser/device.ts';
import { SMALL_LIMITS } from './bundle.ts';
import { FAULTS, neighboursOf } from './faults.ts';
import type { World } from './world.ts';

export interface Plan {
  faults: string[];
  actions: string[];
  /** How many of either there will be. */
  length: number;
  /** It has one kind of fault, from `DEADLINES`. */
  isTimed: boolean;
}

/** How soon after such a fault, when it is the only kind, a send must have got how far. */
export const DEADLINES = {
  'worker dies': { withinMs: 2000, isMet: (send) => send.savedAt },
  'link goes silent': { withinMs: 10_000, isMet: (send) => send.landed },
};

const LIMITS = Object.keys(SMALL_LIMITS);

/** What a focus can name. */
export const INGREDIENTS = [...Object.keys(FAULTS), ...Object.keys(ACTIONS), ...LIMITS];

/** Also sets the world up. The faults, actions or limits that `focus` names replace the random choice of each. */
export function drawPlan(world: World, focus: string[]): Plan {
  const { random, product } = world;
  const unknown = focus.find((name) => !INGREDIENTS.includes(name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is no fault, action or limit.`);
  const choose = (all: string[], drawn: string[]) => {
    const focused = focus.filter((name) => all.includes(name));
    return focused.length > 0 ? focused : drawn;
  };

  const isLarge = random.chance(0.1);
  const faults = choose(Object.keys(FAULTS), drawFaults(world, isLarge));
  const actions = [
    'send',
    ...choose(Object.keys(ACTIONS), random.sample(Object.keys(ACTIONS), random.int(1, 6))),
  ];
  if (faults.some((name) => /upload|media/.test(name))) actions.push('send files');
  const small = choose(LIMITS, random.chance(0.5) ? LIMITS.filter(() => random.chance(0.5)) : []);
  for (const name of LIMITS) product.limits[name](small.includes(name));
  const isTimed = faults.length === 1 && faults[0] in DEADLINES;
  const switchesCookies = faults.includes('cookie switches');

  world.accounts = ACCOUNTS.slice(0, switchesCookies || random.chance(0.2) ? 2 : 1);
  world.chatCount = random.int(1, 3);
  world.jankMs = isTimed ? 20 : random.pick([2, 20, 20, 300]);
  world.clocksJump = faults.includes('clock jumps');
  world.feedIsShort =
    small.includes('KEEP_ITEMS') || faults.some((name) => name.startsWith('user signs out'));
  world.trace?.('world', `faults: ${faults.join('; ')}`);
  world.trace?.('world', `small limits: ${small.join(' ')}`);
  for (const name of random.chance(0.2) ? ['A', 'B'] : ['A'])
    addDevice(world, name, switchesCookies || (!isTimed && random.chance(0.1)));
  if (world.devices.length > 1) world.count('setup: two devices');
  if (world.accounts.length > 1) world.count('setup: two accounts');
  return { faults, actions, isTimed, length: isLarge ? random.int(20, 60) : random.int(4, 20) };
}

function drawFaults({ random }: World, isLarge: boolean): string[] {
  if (random.chance(0.02)) return [random.pick(Object.keys(DEADLINES))];
  const faults = random.sample(Object.keys(FAULTS), isLarge ? random.int(5, 20) : random.int(1, 4));
  if (random.chance(0.25)) faults.push('worker dies');
  // Faults in one part of the system are the likeliest to matter to each other.
  if (random.chance(0.3)) faults.push(...random.sample(neighboursOf(faults[0]), 2));
  return faults;
}

function addDevice(world: World, name: string, usesCookies: boolean): void {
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
  if (usesCookies) device.cookie = ACCOUNTS[0];
  world.devices.push(device);
  world.count(`setup: ${options.sharedWorkers ? 'SharedWorker' : 'no SharedWorker'}`);
  if (options.sharedWorkers && options.extendedLifetime) world.count('setup: extendedLifetime');
  world.trace?.(name, JSON.stringify({ ...options, cookie: device.cookie }));
}
