/** Each schedule uses only a few kinds of fault and of action, so that those few meet often. */
import { ACTIONS, OUTBOX_ACTIONS, VIEW_ACTIONS } from './actions.ts';
import { defineViews, VIEWS } from './app/views.ts';
import { Device } from './browser/device.ts';
import { SMALL_LIMITS } from './bundle.ts';
import { BEYOND_A_ROUTE, BEYOND_A_SOCKET, BEYOND_HTTP, ON_THE_DEVICE } from './faults/index.ts';
import { ROUTE_FAULTS } from './faults/network.ts';
import { ACCOUNTS } from './servers/backend.ts';
import { Bot } from './servers/bot.ts';
import { REST_TRAITS, RestBackend } from './servers/rest-backend.ts';
import { SyncBackend } from './servers/sync-backend.ts';
import type { World } from './world.ts';

export interface Plan {
  faults: string[];
  actions: string[];
  /** How many of either there will be. */
  length: number;
  /** Present if it has one kind of fault, and that has a deadline. */
  deadline: Deadline | undefined;
}

/** How far a send must have got, with no help from its user, when it is made `afterMs` after a lone fault. */
export interface Deadline {
  afterMs: number;
  withinMs: number;
  isMet(send): unknown;
}

/** Returns those of `all` that the focus names, or else `drawn`. */
type Choose = (all: string[], drawn: string[]) => string[];

/** The longest outage, the longest backoff after it, and some time to spare. */
const OUTAGE: Deadline = { afterMs: 1000, withinMs: 75_000, isMet: (send) => send.landed };
const DEADLINES = {
  'worker dies': { afterMs: 0, withinMs: 2000, isMet: (send) => send.savedAt },
  'device is offline': OUTAGE,
  'server crashes': OUTAGE,
  'old server answers': OUTAGE,
};

/** What can happen with each kind of server. */
const SOCKET = {
  faults: Object.keys(BEYOND_A_SOCKET),
  actions: Object.keys(ACTIONS),
  deadlines: { ...DEADLINES, 'link goes silent': { ...OUTAGE, afterMs: 0, withinMs: 10_000 } },
  traits: ['plain protocol'],
};
const HTTP = {
  faults: Object.keys(BEYOND_HTTP),
  actions: Object.keys({ ...OUTBOX_ACTIONS, ...VIEW_ACTIONS }),
  deadlines: { ...DEADLINES, 'CDN cannot reach the server': OUTAGE },
  traits: ['HTTP', ...Object.values(REST_TRAITS).flat()],
};
const ROUTE = {
  faults: Object.keys(BEYOND_A_ROUTE),
  actions: SOCKET.actions,
  deadlines: {
    ...DEADLINES,
    'CDN cannot reach the server': OUTAGE,
    'sockets are blocked': { ...OUTAGE, afterMs: 0, withinMs: 20_000 },
  },
  traits: ['route', 'fallback'],
};
const SERVERS = [SOCKET, HTTP, ROUTE];
const HTTP_SHARE = 0.3;
const ROUTE_SHARE = 0.25;
const VIEWS_SHARE = 0.5;
const FEATURE_SHARE = 0.2;
/** By the action that makes an app have it: what else a feature of chat needs in order to be tried. */
const FEATURES = {
  'open the chat list': {
    actions: ['close the chat list', 'load more chats', 'mark read', 'edit', 'delete'],
    faults: ['others post', 'chats change', 'moderator steps in'],
  },
  'ask the bot': {
    actions: ['ask the bot', 'stop a reply'],
    faults: ['signals are disturbed', 'moderator steps in', 'tab reloads', 'link is cut', 'server crashes'],
  },
};
const DROPS_RECORDS = /^(disk is full|quota is full|site data is cleared|rollback|user signs out)/;

const DEVICE_FAULTS = Object.keys(ON_THE_DEVICE);
const LIMITS = Object.keys(SMALL_LIMITS);
const VIEW_NAMES = Object.keys(VIEWS);
const namesFor = ({ faults, actions, traits }) => [
  ...DEVICE_FAULTS,
  ...faults,
  ...actions,
  ...traits,
  ...LIMITS,
  ...VIEW_NAMES,
];

/** What is wrong with a focus, if anything. */
export function checkFocus(focus: string[]): string | undefined {
  const known = [...new Set(SERVERS.flatMap(namesFor))];
  const unknown = focus.find((name) => !known.includes(name));
  if (unknown !== undefined) return `A focus can't name "${unknown}". It takes: ${known.join('; ')}.`;
  return serverFor(focus) ? undefined : 'This focus mixes names for different transports.';
}

function serverFor(focus: string[]) {
  return SERVERS.find((server) => focus.every((name) => namesFor(server).includes(name)));
}

/** Also sets the world up. The faults, actions, traits, views or limits that `focus` names replace the random choice of each. */
export function drawPlan(world: World, focus: string[]): Plan {
  const { random, product } = world;
  const server = focus.length === 0 ? drawServer(random.next()) : serverFor(focus);
  if (!server) throw new Error(checkFocus(focus));
  const choose: Choose = (all, drawn) => {
    const focused = focus.filter((name) => all.includes(name));
    return focused.length > 0 ? focused : drawn;
  };

  world.backend = server === HTTP ? drawRestBackend(world, choose) : new SyncBackend(world);
  if (server === HTTP) world.carrier = 'HTTP';
  if (server === ROUTE) world.carrier = random.pick(choose(ROUTE.traits, ['route', 'fallback', 'fallback']));
  world.trace?.('world', `carrier: ${world.carrier}`);
  world.isPlain =
    focus.length === 0 ? server === SOCKET && random.chance(0.2) : focus.includes('plain protocol');
  const isLarge = random.chance(0.1);
  const faults = choose([...DEVICE_FAULTS, ...server.faults], drawFaults(world, server, isLarge));
  const actions = ['send', ...choose(server.actions, random.sample(server.actions, random.int(1, 6)))];
  if (faults.some((name) => /upload|media/.test(name))) actions.push('send files');
  if (faults.includes('old server answers')) actions.push('send an operation');
  if (server !== HTTP && focus.length === 0) addFeatures(world, actions, faults);
  world.hasChatList = actions.includes('open the chat list');
  if (actions.includes('ask the bot')) world.backend.bot = new Bot(world);
  world.viewNames = drawViews(world, choose, focus.length === 0 && random.chance(VIEWS_SHARE));
  if (world.viewNames.length > 0)
    actions.push('send an operation', 'open a view', ...random.sample(Object.keys(VIEW_ACTIONS), 2));
  const small = choose(LIMITS, random.chance(0.5) ? LIMITS.filter(() => random.chance(0.5)) : []);
  for (const name of LIMITS) product.limits[name](small.includes(name));
  const deadline =
    faults.length === 1 && !small.includes('DEPLOY_WAIT_MS') ? server.deadlines[faults[0]] : undefined;
  const switchesCookies = faults.includes('cookie switches');

  world.accounts = ACCOUNTS.slice(0, switchesCookies || random.chance(0.2) ? 2 : 1);
  world.chatCount = random.int(1, 3);
  world.jankMs = deadline ? 20 : random.pick([2, 20, 20, 300]);
  if (small.includes('COUNTED_MESSAGES')) world.countedMessages = SMALL_LIMITS.COUNTED_MESSAGES.small;
  world.clocksJump = faults.includes('clock jumps');
  world.deployWaitIsShort = small.includes('DEPLOY_WAIT_MS');
  world.feedIsShort =
    small.includes('KEEP_ITEMS') || faults.some((name) => name.startsWith('user signs out'));
  // A record is evicted only while the owner knows of no tab that has it open.
  const mayRejoin = small.includes('MAX_UNREAD') || faults.some((name) => name in ON_THE_DEVICE);
  world.diskFills = faults.includes('disk is full');
  world.hasPreviews = small.includes('MIN_BACKLOG');
  world.recordsAreFew = small.includes('MAX_RECORDS');
  world.recordsAreDropped =
    (world.recordsAreFew && mayRejoin) || faults.some((name) => DROPS_RECORDS.test(name));
  world.trace?.('world', `faults: ${faults.join('; ')}`);
  world.trace?.('world', `views: ${world.viewNames.join(' ')}`);
  world.trace?.('world', `small limits: ${small.join(' ')}`);
  for (const name of random.chance(0.2) ? ['A', 'B'] : ['A'])
    addDevice(world, name, switchesCookies || (!deadline && random.chance(0.1)));
  if (world.devices.length > 1) world.count('setup: two devices');
  if (world.accounts.length > 1) world.count('setup: two accounts');
  return { faults, actions, deadline, length: isLarge ? random.int(20, 60) : random.int(4, 20) };
}

function addFeatures({ random }: World, actions: string[], faults: string[]): void {
  for (const [action, needs] of Object.entries(FEATURES)) {
    if (!random.chance(FEATURE_SHARE)) continue;
    actions.push(action, ...random.sample(needs.actions, 2));
    faults.push(...random.sample(needs.faults, random.int(0, 2)));
  }
}

function drawServer(draw: number) {
  if (draw < HTTP_SHARE) return HTTP;
  return draw < HTTP_SHARE + ROUTE_SHARE ? ROUTE : SOCKET;
}

function drawViews({ random, backend }: World, choose: Choose, hasViews: boolean): string[] {
  const names = choose(VIEW_NAMES, hasViews ? random.sample(VIEW_NAMES, random.int(1, 3)) : []);
  // Nothing but a load could fill it.
  return names.filter((name) => name !== 'mirror' || backend.hasUpdates);
}

function drawRestBackend(world: World, choose: Choose): RestBackend {
  const traits = {};
  for (const [name, values] of Object.entries(REST_TRAITS)) {
    traits[name] = world.random.pick(choose(values, values));
    world.count(`setup: HTTP, ${traits[name]}`);
  }
  world.trace?.('world', `HTTP: ${Object.values(traits).join('; ')}`);
  return new RestBackend(world, traits);
}

function drawFaults({ random, carrier }: World, server: typeof HTTP, isLarge: boolean): string[] {
  if (random.chance(0.04)) return [random.pick(Object.keys(server.deadlines))];
  const all = [...DEVICE_FAULTS, ...server.faults];
  const faults = random.sample(all, isLarge ? random.int(5, 20) : random.int(1, 4));
  if (random.chance(0.25)) faults.push('worker dies');
  // Faults in one part of the system are the likeliest to matter to each other.
  if (random.chance(0.3))
    faults.push(...random.sample(faults[0] in ON_THE_DEVICE ? DEVICE_FAULTS : server.faults, 2));
  // Doubt begins with an attempt that gets no answer.
  if (server === HTTP && random.chance(0.5)) faults.push('proxy answers after the server');
  if (server === ROUTE) faults.push(random.pick(Object.keys(ROUTE_FAULTS)));
  if (carrier === 'fallback') faults.push('sockets are blocked');
  return faults;
}

function addDevice(world: World, name: string, usesCookies: boolean): void {
  const { random, product, backend } = world;
  const options = {
    sharedWorkers: random.chance(0.75),
    extendedLifetime: random.chance(0.4),
    script: ({ build }) =>
      product.startWorker({
        transport: backend.transport(),
        upload: backend.upload,
        views: [...defineViews(world, build).values(), ...(world.hasChatList ? [product.chatListView] : [])],
      }),
  };
  const device = new Device(world, name, options);
  if (usesCookies) device.cookie = ACCOUNTS[0];
  world.devices.push(device);
  world.count(`setup: ${options.sharedWorkers ? 'SharedWorker' : 'no SharedWorker'}`);
  if (options.sharedWorkers && options.extendedLifetime) world.count('setup: extendedLifetime');
  world.trace?.(name, JSON.stringify({ ...options, cookie: device.cookie }));
}
