import type { Meddling } from '../network/proxy.ts';
import type { BLOCKS } from '../network/socket.ts';
import type { Tampering } from '../network/tampering.ts';
import { Process } from '../process.ts';
import type { World } from '../world.ts';
import { Disk } from './disk.ts';
import { Locks } from './locks.ts';
import { type BroadcastChannel, Port } from './messaging.ts';
import { Target } from './platform.ts';

const EXTENDED_LIFETIME_MS = 300_000;

export interface DeviceOptions {
  sharedWorkers: boolean;
  extendedLifetime: boolean;
  /** The app's worker file. */
  script(worker: Context): void;
}

/** A tab or a worker. */
export class Context extends Process {
  readonly device: Device;
  readonly navigator;
  readonly location: { href: string };
  readonly indexedDB: Disk;
  readonly build: number;

  constructor(device: Device, kind: string, build: number) {
    super(device.world, `${device.name}.${kind}${++device.started}`, device.browser.clock);
    this.device = device;
    this.navigator = { locks: device.locks.for(this) };
    this.location = { href: `http://app.test/build-${build}.js` };
    this.indexedDB = device.disk;
    this.build = build;
    this.onDeath(() => device.disk.release(this));
  }

  override pause(): void {
    super.pause();
    this.device.disk.watchStuck(this);
  }
}

export class Page extends Context {
  readonly document = { hidden: false };
  readonly localStorage;
  /** They freeze and die with the page. */
  readonly dedicatedWorkers: Context[] = [];

  constructor(device: Device) {
    super(device, 'tab', device.build);
    this.localStorage = device.localStorageFor(this);
    device.pages.add(this);
    this.onDeath(() => {
      device.pages.delete(this);
      for (const worker of this.dedicatedWorkers) worker.kill();
      device.leaveSharedWorkers(this);
    });
  }

  override pause(): void {
    super.pause();
    for (const worker of this.dedicatedWorkers) worker.pause();
  }

  override resume(): void {
    super.resume();
    for (const worker of this.dedicatedWorkers) worker.resume();
  }
}

class SharedWorkerScope extends Context {
  onconnect = null;
  readonly pages = new Set<Page>();
  /** Keeps `connect` events behind the script. */
  readonly startup = { at: 0 };
}

/** One browser profile. */
export class Device {
  readonly world: World;
  readonly name: string;
  readonly options: DeviceOptions;
  readonly browser: Process;
  readonly locks: Locks;
  readonly disk: Disk;
  readonly pages = new Set<Page>();
  readonly workers = new Set<Context>();
  readonly channels = new Set<BroadcastChannel>();
  readonly stored: Record<string, string> = {};
  /** What a page that loads now gets. */
  build = 1;
  started = 0;
  cookie: string | undefined;
  tampering: Tampering | undefined;
  /** How sockets are blocked, while they are. */
  block: (typeof BLOCKS)[number] | undefined;
  /** A load named an opaque cursor that its worker did not get in time, so it could not be put in its place. */
  loadHadNoPlace = false;
  readonly meddling: Meddling = { before: 0, after: 0 };
  /** How many faults of each kind are in force. */
  readonly trouble = {
    slowStart: 0,
    missingScript: 0,
    offline: 0,
    blackHole: 0,
    slowLink: 0,
    tokens: 0,
    outage: 0,
    requestThrows: 0,
    blockedSockets: 0,
    heldResponses: 0,
    shortResponses: 0,
  };
  readonly #sharedWorkers = new Map<number, SharedWorkerScope>();

  constructor(world: World, name: string, options: DeviceOptions) {
    this.world = world;
    this.name = name;
    this.options = options;
    this.browser = Object.assign(new Process(world, name), { device: this });
    this.locks = new Locks(this.browser);
    this.disk = new Disk(this.browser);
  }

  /** From the device to the server, or back. */
  latencyMs(): number {
    const { random } = this.world;
    return this.trouble.slowLink ? random.spread(200, 9000) : 2 + 30 * random.next();
  }

  newSharedWorker(page: Page) {
    if (!this.options.sharedWorkers) throw new ReferenceError('SharedWorker is not defined');
    let scope = this.#sharedWorkers.get(page.build);
    const handle = new Target();
    if (!scope || scope.dead) {
      scope = new SharedWorkerScope(this, 'shared', page.build);
      this.#sharedWorkers.set(page.build, scope);
      this.#launch(scope, scope.startup, page, handle);
    }
    const [port, far] = Port.pair(page, scope);
    scope.pages.add(page);
    scope.post(() => scope.dispatch('connect', { ports: [far] }), scope.startup);
    return Object.assign(handle, { port });
  }

  newWorker(page: Page) {
    const scope = new Context(this, 'worker', page.build);
    const [near, far] = Port.pair(page, scope);
    const handle = Object.assign(new Target(), {
      postMessage: (message) => near.postMessage(message),
      terminate: () => {
        near.close();
        this.browser.post(() => scope.kill());
      },
    });
    Object.assign(scope, { postMessage: (message) => far.postMessage(message) });
    near.addEventListener('message', (event) => handle.dispatch('message', event));
    far.addEventListener('message', (event) => scope.dispatch('message', event));
    near.start();
    page.dedicatedWorkers.push(scope);
    const startup = { at: 0 };
    this.#launch(scope, startup, page, handle);
    scope.post(() => far.start(), startup);
    return handle;
  }

  /** The page has closed or entered bfcache. A shared worker ends a moment after its last page. */
  leaveSharedWorkers(page: Page): void {
    for (const scope of this.#sharedWorkers.values()) {
      if (!scope.pages.delete(page) || scope.pages.size > 0) continue;
      const { extendedLifetime } = this.options;
      const isDoomed = !extendedLifetime && this.world.random.chance(0.5);
      this.browser.setTimeout(
        () => (isDoomed || scope.pages.size === 0) && scope.kill(),
        extendedLifetime ? EXTENDED_LIFETIME_MS : this.world.random.spread(1, 20),
      );
    }
  }

  localStorageFor(page: Page) {
    const { stored } = this;
    const change = (key: string, newValue: string | null) => {
      this.world.trace?.(page.name, `localStorage ${key} = ${newValue}`);
      if (newValue === null) delete stored[key];
      else stored[key] = newValue;
      for (const other of this.pages)
        if (other !== page) other.post(() => other.dispatch('storage', { key, newValue }));
    };
    const methods = {
      getItem: (key) => stored[key] ?? null,
      setItem: (key, value) => {
        this.world.count('state: commands stashed');
        change(key, value);
      },
      removeItem: (key) => change(key, null),
    };
    return new Proxy(stored, { get: (_, name) => methods[name] });
  }

  #launch(scope: Context, startup: { at: number }, page: Page, handle: Target): void {
    const { random } = this.world;
    if (this.trouble.missingScript) {
      scope.kill();
      page.post(() => handle.dispatch('error'));
      return;
    }
    this.workers.add(scope);
    scope.onDeath(() => this.workers.delete(scope));
    const delayMs = this.trouble.slowStart ? random.spread(500, 6000) : random.spread(2, 60);
    scope.post(() => this.options.script(scope), startup, delayMs);
  }
}
