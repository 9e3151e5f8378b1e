/** What goes wrong. Each returns false if there is nothing for it to strike. */
import { sendMessage } from './actions.ts';
import { CHANNELS, directChat } from './backend.ts';
import type { Context, Device } from './browser/device.ts';
import { SIGNED_OUT } from './checker/sends.ts';
import type { Tampering } from './network.ts';
import { Tab } from './tab.ts';
import type { World } from './world.ts';

type Fault = (world: World) => unknown;

const onDevice =
  (strike: (device: Device, world: World) => unknown): Fault =>
  (world) =>
    strike(world.random.pick(world.devices), world);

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

const onSocket =
  (strike: (socket) => unknown): Fault =>
  (world) => {
    const socket = world.random.pick([...world.backend.sockets]);
    return socket ? strike(socket) : false;
  };

const onServer =
  (strike: (world: World) => unknown): Fault =>
  (world) =>
    world.backend.sync ? strike(world) : false;

function spell(world: World, counters: Record<string, number>, name: string, ended?: () => void): void {
  counters[name] += 1;
  world.forAWhile(name, () => {
    counters[name] -= 1;
    ended?.();
  });
}

const trouble = (name: string) => onDevice((device, world) => spell(world, device.trouble, name));

const tamper = (kinds: string[], how: Tampering['how']) =>
  onDevice((device, { random }) => {
    device.tampering = { kind: random.pick(kinds), how, frames: random.int(1, 4) };
  });

const arm =
  (name: string, most: number): Fault =>
  ({ backend, random }) => {
    backend.next[name] = random.int(1, most);
  };

const socketsOf = (device: Device) =>
  [...device.world.backend.sockets].filter(({ context }) => context.device === device);

function suspend(context: Context, world: World): void {
  world.trace?.(context.name, 'stops running');
  context.pause();
  if (world.random.chance(0.3)) world.sleepers.push(context);
  else world.forAWhile(`the pause of ${context.name}`, () => context.resume(), 90_000);
}

function reopen({ world, page, account }: Tab): void {
  world.after(world.random.spread(1, 2000), () => world.healed || new Tab(page.device, account));
}

function restartServer(world: World, whileDown?: () => void): void {
  world.backend.crash();
  whileDown?.();
  world.forAWhile('the outage of the server', () => world.backend.start());
}

function endBrowser(device: Device, world: World): void {
  const tabs = world.tabs.filter(({ page }) => page.device === device && !page.dead);
  for (const context of [...device.pages, ...device.workers]) context.kill();
  if (tabs.length > 0) reopen(tabs[0]);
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

const BROWSER_FAULTS: Record<string, Fault> = {
  'worker dies': onWorker((worker) => worker.kill()),
  'worker is stuck': onWorker(suspend),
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
  'tab enters bfcache': inTab((tab, world) => {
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
  }),
  'tab sends and closes': inTab((tab, world) => {
    if (world.random.chance(0.3)) tab.page.addEventListener('pagehide', () => sendMessage(tab));
    sendMessage(tab);
    tab.close();
    reopen(tab);
  }),
  'tab opens, sends and closes': onDevice(
    (device, world) =>
      new Tab(device, world.random.pick(world.accounts), (tab) => {
        sendMessage(tab);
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
    for (const socket of socketsOf(device)) socket.silent = true;
    device.disk.losePower();
    endBrowser(device, world);
  }),
  'clock jumps': onDevice(({ browser }, { random }) => {
    browser.clock.skewMs += random.pick([-1, 1]) * random.spread(1000, 7 * 86_400_000);
  }),
};

const NETWORK_FAULTS: Record<string, Fault> = {
  'link is cut': onSocket((socket) => socket.cut()),
  'link goes silent': onSocket((socket) => {
    socket.silent = true;
  }),
  'link is slow': trouble('slowLink'),
  'device is offline': onDevice((device, world) => {
    for (const socket of socketsOf(device)) socket.cut();
    spell(world, device.trouble, 'offline', () => {
      for (const page of device.pages) page.post(() => page.dispatch('online'));
    });
  }),
  'network swallows everything': onDevice((device, world) => {
    for (const socket of socketsOf(device)) socket.silent = true;
    spell(world, device.trouble, 'blackHole');
  }),
  'replies are lost': tamper(['results', 'results', 'answer', 'pong', 'welcome'], 'dropped'),
  'replies are late': tamper(['results', 'answer'], 'shuffled'),
  'updates are dropped': tamper(['updates'], 'dropped'),
  'updates are repeated': tamper(['updates'], 'repeated'),
  'updates are shuffled': tamper(['updates'], 'shuffled'),
  'frames are garbled': tamper(['updates', 'updates', 'results', 'answer', 'pong', 'welcome'], 'garbled'),
};

const SERVER_FAULTS: Record<string, Fault> = {
  'server puts sends off': arm('retry', 4),
  'server asks for a wait': arm('wait', 3),
  'server rejects sends': arm('reject', 2),
  'handler throws': arm('throw', 8),
  'handler is slow': arm('slow', 2),
  'upload is interrupted': arm('uploadRetry', 3),
  'upload is refused': arm('uploadReject', 2),
  'media expires': ({ backend }) => backend.media.size > 0 && backend.media.clear(),
  'one lane is blocked': ({ backend }) => {
    backend.blockedChat = CHANNELS[0];
  },
  'server crashes': onServer(restartServer),
  'server shuts down': onServer((world) =>
    world.backend.run((sync) =>
      sync.close().then(() => world.after(1, () => world.backend.sync === sync && restartServer(world))),
    ),
  ),
  'log is pruned': onServer(({ backend }) => backend.run((sync) => sync.prune({ olderThanMs: 0 }))),
  'server is restored': onServer((world) => {
    const [restore, rewind] = [world.backend.backUp(), world.history.backUp()];
    const both = () => {
      restore();
      rewind();
    };
    if (!restore) return false;
    world.forAWhile('the time since the backup', () => world.backend.sync && restartServer(world, both));
  }),
  'server is wiped': onServer((world) =>
    restartServer(world, () => {
      world.backend.wipe();
      world.forgetHistory();
    }),
  ),
  'others post': onServer(({ backend, random, accounts, scheduler }) =>
    backend.run((sync) =>
      sync
        .transaction(async (tx) => {
          const chat = random.pick([CHANNELS[0], directChat(random.pick(accounts))]);
          for (let left = random.int(1, 5); left > 0; left--)
            await backend.chat.post(tx, chat, {
              from: 'cy',
              body: { mark: `cy-${scheduler.steps}-${random.int(0, 1e9)}` },
            });
        })
        .catch(ignoreShutdown),
    ),
  ),
  'account leaves a channel': onServer((world) => {
    const { backend, random } = world;
    const account = random.pick(world.accounts);
    const change = (how: 'join' | 'leave') =>
      backend.run((sync) =>
        sync.transaction((tx) => backend.chat[how](tx, CHANNELS[0], account)).catch(ignoreShutdown),
      );
    world.everLeft.add(`${account} ${CHANNELS[0]}`);
    change('leave');
    if (random.chance(0.7)) world.forAWhile(`the absence of ${account}`, () => change('join'));
  }),
};

const STORAGE_FAULTS: Record<string, Fault> = {
  'disk is full': onDevice(({ disk }, world) => spell(world, disk.trouble, 'full')),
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

const ACCOUNT_FAULTS: Record<string, Fault> = {
  'tokens expire': onServer(({ backend, accounts }) =>
    backend.run((sync) => {
      backend.tokenSeries += 1;
      for (const account of accounts) sync.disconnect(account);
    }),
  ),
  'getToken fails': trouble('tokens'),
  'cookie switches': onDevice((device, world) => {
    if (!device.cookie) return false;
    device.cookie = device.cookie === 'ann' ? 'bob' : 'ann';
    if (world.accounts.includes(device.cookie)) new Tab(device, device.cookie);
    for (const socket of socketsOf(device)) if (world.random.chance(0.7)) socket.cut();
  }),
  'user signs out': inTab((tab, world) => signOut(tab, world, false)),
  'user signs out and discards': inTab((tab, world) => signOut(tab, world, true)),
};

const IN_THE_BROWSER = { ...BROWSER_FAULTS, ...STORAGE_FAULTS, ...ACCOUNT_FAULTS };
const BEYOND_IT = { ...NETWORK_FAULTS, ...SERVER_FAULTS };
export const FAULTS = { ...IN_THE_BROWSER, ...BEYOND_IT };

export const neighboursOf = (fault: string) => Object.keys(fault in BEYOND_IT ? BEYOND_IT : IN_THE_BROWSER);

function ignoreShutdown(error): void {
  if (error.code !== 'shutting-down') throw error;
}
