import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { type BrowserContext, chromium } from 'playwright';

export const CHROMIUM_ARGS = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
  // Replaces Playwright's own list, under which extension frames hang.
  '--disable-features=OptimizationHints,MediaRouter,NetworkTimeServiceQuerying',
];

export function findOnPath(...names: string[]) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
}

/** `CHROMIUM_PATH`, else one on PATH, else Playwright's, which is downloaded the first time. */
export function chromiumPath() {
  const found = process.env.CHROMIUM_PATH ?? findOnPath('chromium', 'chromium-browser');
  if (found) return found;
  if (!existsSync(chromium.executablePath())) {
    execFileSync('npx', ['playwright', 'install', '--no-shell', 'chromium'], {
      stdio: 'inherit',
      shell: true,
    });
  }
  return chromium.executablePath();
}

export function firefoxPath() {
  return process.env.FIREFOX_PATH ?? findOnPath('firefox-esr', 'firefox');
}

/** Sends one DevTools command to a target that Playwright can't attach to, such as a SharedWorker. */
export async function commandTarget(session, targetId: string, method: string, params = {}) {
  const { sessionId } = await session.send('Target.attachToTarget', { targetId, flatten: false });
  const answer = new Promise((resolve) =>
    session.on('Target.receivedMessageFromTarget', ({ message }) => {
      const { id, result, error } = JSON.parse(message);
      if (id === 1) resolve(result ?? error);
    }),
  );
  await session.send('Target.sendMessageToTarget', {
    sessionId,
    message: JSON.stringify({ id: 1, method, params }),
  });
  return answer;
}

type LaunchOptions = NonNullable<Parameters<typeof chromium.launchPersistentContext>[1]>;

/** Chromium with an on-disk profile, which `restart` keeps and `close` deletes. */
export class Browser {
  readonly profile = mkdtempSync(join(tmpdir(), 'tabpost-profile-'));
  context: BrowserContext;
  #options: LaunchOptions;

  static async launch(options: LaunchOptions = {}) {
    const browser = new Browser();
    browser.#options = options;
    await browser.#start();
    return browser;
  }

  async restart() {
    await this.context.close();
    await this.#start();
  }

  async close() {
    await this.context.close();
    rmSync(this.profile, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Runs `use` with a DevTools session on the browser itself. */
  async cdp(use) {
    const session = await this.context.browser().newBrowserCDPSession();
    try {
      return await use(session);
    } finally {
      await session.detach();
    }
  }

  /** The SharedWorkers whose URL starts with `prefix`. */
  async sharedWorkers(prefix = '') {
    const { targetInfos } = await this.cdp((session) => session.send('Target.getTargets'));
    return targetInfos.filter(({ type, url }) => type === 'shared_worker' && url.startsWith(prefix));
  }

  /** Returns how many were killed. */
  async killSharedWorkers(prefix = '') {
    const workers = await this.sharedWorkers(prefix);
    for (const { targetId } of workers) {
      await this.cdp((session) => session.send('Target.closeTarget', { targetId })).catch(() => undefined);
    }
    return workers.length;
  }

  async commandWorker(prefix: string, method: string, params = {}) {
    const [{ targetId }] = await this.sharedWorkers(prefix);
    return this.cdp((session) => commandTarget(session, targetId, method, params));
  }

  /** The worker's heap after a garbage collection. */
  async workerHeapBytes(prefix: string) {
    await this.commandWorker(prefix, 'HeapProfiler.collectGarbage');
    return (await this.commandWorker(prefix, 'Runtime.getHeapUsage')).usedSize;
  }

  async #start() {
    this.context = await chromium.launchPersistentContext(this.profile, {
      executablePath: chromiumPath(),
      ...this.#options,
      args: [...CHROMIUM_ARGS, ...(this.#options.args ?? [])],
    });
  }
}
