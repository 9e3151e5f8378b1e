/** What goes wrong on a device. */
import { sendAny } from '../actions.ts';
import type { Context, Device } from '../browser/device.ts';
import { SIGNED_OUT } from '../checker/sends.ts';
import { Tab } from '../tab.ts';
import type { World } from '../world.ts';
import { connectionsOf, type Fault, onDevice, spell, trouble } from './strikes.ts';

const onTab =
  (strike: (tab: Tab, world: World) => unknown): Fault =>
  (world) => {
    const tab = world.random.pick(world.tabs.filter(({ isUsable }) => isUsable));
    return tab ? strike(tab, world) : false;
  };

const inTab = (strike: (tab: Tab, world: World) => unknown) =>
  onTab((tab, world) => tab.act(() => strike(tab, world)));

/** Mostly the owner. */
const onWorker = (strike: (worker, world: World) => unknown) =>
  onDevice((device, world) => {
    const owner = device.locks.holder(`tabpost:${world.random.pick(world.accounts)}`);
    const worker = (world.random.chance(0.8) && owner) || world.random.pick([...device.workers]);
    return worker && !worker.dead ? strike(worker, world) : false;
  });

function suspend(context: Context, world: World): void {
  world.trace?.(context.name, 'stops running');
  context.pause();
  if (world.random.chance(0.3)) world.sleepers.push(context);
  else world.forAWhile(`the pause of ${context.name}`, () => context.resume(), 90_000);
}

function reopen({ world, page, account }: Tab): void {
  world.after(world.random.spread(1, 2000), () => world.healed || new Tab(page.device, account));
}

function endBrowser(device: Device, world: World): void {
  const tabs = world.tabs.filter(({ page }) => page.device === device && !page.dead);
  for (const context of [...device.pages, ...device.workers]) context.kill();
  if (tabs.length > 0) reopen(tabs[0]);
}

function enterBfcache(tab: Tab, world: World): void {
  const { page } = tab;
  tab.hide(true);
  page.pause();
  page.device.leaveSharedWorkers(page);
  world.forAWhile(`the stay of ${page.name} in bfcache`, () => {
    if (world.random.chance(0.2)) return page.kill();
    page.resume();
    page.setImmediate(() => {
      world.note('state: back from bfcache');
      tab.leaving = false;
      tab.markLeft(undefined);
      // Files can't be stashed. A send that failed for want of them is retried when its tab brings them back.
      for (const { files, savedAt, family } of tab.sends)
        if (files.length > 0 && !savedAt) family.retried = true;
      page.dispatch('pageshow', { persisted: true });
    });
  });
}

function switchBuild(device: Device, world: World, build: number): void {
  device.build = build;
  new Tab(device, world.random.pick(world.accounts));
}

function signOut(tab: Tab, world: World, discard: boolean): void {
  if (discard) world.sends.excuse(SIGNED_OUT, (send) => send.tab.sharesOutboxWith(tab));
  const succeed = world.signOuts.begin(tab, discard);
  tab.expect('signOut', tab.client.signOut({ discard }), (error) => {
    if (!error) succeed();
    reopen(tab);
  });
}

export const BROWSER_FAULTS: Record<string, Fault> = {
  'worker dies': onWorker((worker) => worker.kill()),
  'worker is stuck': onWorker(suspend),
  'worker fails while stuck': onWorker((worker, world) => {
    suspend(worker, world);
    worker.device.disk.closeConnections();
  }),
  'worker starts late': trouble('slowStart'),
  'worker script is missing': trouble('missingScript'),
  deploy: onDevice((device, world) => switchBuild(device, world, device.build + 1)),
  rollback: onDevice((device, world) => switchBuild(device, world, device.build - 1)),

  'tab opens': onDevice((device, world) => new Tab(device, world.random.pick(world.accounts))),
  'tab closes': inTab((tab) => tab.close()),
  'tab reloads': inTab((tab) => {
    tab.close();
    reopen(tab);
  }),
  'tab crashes': onTab((tab) => {
    tab.page.kill();
    reopen(tab);
  }),
  'tab freezes': onTab(({ page }, world) => suspend(page, world)),
  'tab enters bfcache': inTab(enterBfcache),
  'tab opens, sends and enters bfcache': onDevice(
    (device, world) =>
      new Tab(device, world.random.pick(world.accounts), (tab) => {
        sendAny(tab);
        enterBfcache(tab, world);
      }),
  ),
  'tab sends and closes': inTab((tab, world) => {
    if (world.random.chance(0.3)) tab.page.addEventListener('pagehide', () => sendAny(tab));
    sendAny(tab);
    tab.close();
    reopen(tab);
  }),
  'tab opens, sends and closes': onDevice(
    (device, world) =>
      new Tab(device, world.random.pick(world.accounts), (tab) => {
        sendAny(tab);
        tab.close();
      }),
  ),
  'client closes': inTab((tab, world) => {
    tab.leaving = true;
    tab.expect('close', tab.client.close(), () => tab.markLeft(world.scheduler.steps));
  }),
  'subscriber throws': onTab((tab) => {
    tab.throwing = 5;
  }),
  'browser restarts': onDevice((device, world) => {
    for (const tab of world.tabs) if (tab.page.device === device && tab.isUsable) tab.act(() => tab.close());
    world.after(1, () => endBrowser(device, world));
  }),
  'power is cut': onDevice((device, world) => {
    for (const socket of connectionsOf(device)) socket.silent = true;
    device.disk.losePower();
    endBrowser(device, world);
  }),
  'clock jumps': onDevice(({ browser }, { random }) => {
    browser.clock.skewMs += random.pick([-1, 1]) * random.spread(1000, 7 * 86_400_000);
  }),
};

export const STORAGE_FAULTS: Record<string, Fault> = {
  'disk is full': onDevice(({ disk }, world) => spell(world, disk.trouble, 'full')),
  'quota is full': onDevice(({ disk }, world) => {
    const end = disk.fillQuota();
    return end ? world.forAWhile('the full quota', end) : false;
  }),
  'disk is slow': onDevice(({ disk }, world) => spell(world, disk.trouble, 'slow')),
  'IndexedDB is denied': onDevice(({ disk }, world) => {
    disk.closeConnections();
    spell(world, disk.trouble, 'denied');
  }),
  'database connection closes': onDevice(({ disk }) => disk.closeConnections()),
  'database is blocked': onDevice(({ disk }, world) => world.forAWhile('the block', disk.block())),
  'database is newer': onDevice(({ disk }, world) => world.forAWhile('the newer version', disk.upgrade())),
  'site data is cleared': onDevice((device, world) => {
    device.disk.clear();
    world.signOuts.forget(device);
    for (const key of Object.keys(device.stored)) delete device.stored[key];
    world.sends.excuse('site data was cleared', ({ tab }) => tab.page.device === device);
  }),
};

export const ACCOUNT_FAULTS: Record<string, Fault> = {
  'getToken fails': trouble('tokens'),
  'cookie switches': onDevice((device, world) => {
    if (!device.cookie) return false;
    device.cookie = device.cookie === 'ann' ? 'bob' : 'ann';
    if (world.accounts.includes(device.cookie)) new Tab(device, device.cookie);
    for (const socket of connectionsOf(device)) if (world.random.chance(0.7)) socket.cut();
  }),
  'user signs out': inTab((tab, world) => signOut(tab, world, false)),
  'user signs out and discards': inTab((tab, world) => signOut(tab, world, true)),
};
