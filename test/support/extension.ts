/**
 * The built extension in Chromium.
 *
 *     const extension = await Extension.launch();
 *     await extension.protect(origin, [{ name: 'Chat', method: 'POST', url: `${origin}/api/messages`, text: 'body.text' }]);
 *     const page = await extension.context.newPage();
 */
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { type BrowserContext, chromium, type Page } from 'playwright';
import { hostPatterns } from '../../src/extension/hosts.ts';
import { CHROMIUM_ARGS, chromiumPath, commandTarget } from './browser.ts';

const ROOT = resolve(import.meta.dirname, '../..');
const BUILDS = join(ROOT, 'node_modules/.cache/tabpost-extension');
const SOURCES = ['src', 'entrypoints', 'public', 'wxt.config.ts', 'package.json'];
const ABANDONED_LOCK_MS = 120_000;
const KEEP_BUILD_MS = 3_600_000;

/** Returns the build's folder. Test files share one build for as long as the sources stay the same. */
export async function buildExtension(browser: 'chrome' | 'firefox' = 'chrome') {
  const out = join(BUILDS, `${browser}-${hashSources()}`);
  const built = join(out, `${browser}-mv3`);
  const done = join(out, 'done');
  await withLock(
    join(BUILDS, 'lock'),
    () => existsSync(done),
    async () => {
      for (const name of readdirSync(BUILDS)) {
        if (ageMs(join(BUILDS, name)) > KEEP_BUILD_MS)
          rmSync(join(BUILDS, name), { recursive: true, force: true });
      }
      const script = `import { build } from 'wxt'; await build(${JSON.stringify({ browser, outDir: out })});`;
      const env = { ...process.env, NODE_ENV: 'production' };
      await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env });
      writeFileSync(done, '');
    },
  );
  return built;
}

function hashSources() {
  const hash = createHash('sha256');
  for (const source of SOURCES.map((name) => join(ROOT, name))) {
    const names = statSync(source).isFile()
      ? ['']
      : readdirSync(source, { recursive: true, encoding: 'utf8' });
    for (const path of names.sort().map((name) => join(source, name))) {
      if (statSync(path).isFile() && !path.startsWith(join(ROOT, 'src/server')))
        hash.update(readFileSync(path));
    }
  }
  return hash.digest('hex').slice(0, 12);
}

const ageMs = (path: string) =>
  Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());

async function withLock(lock: string, isDone: () => boolean, task: () => Promise<void>) {
  mkdirSync(BUILDS, { recursive: true });
  while (!isDone()) {
    try {
      mkdirSync(lock);
    } catch {
      if (ageMs(lock) > ABANDONED_LOCK_MS) rmSync(lock, { recursive: true, force: true });
      await sleep(100);
      continue;
    }
    try {
      if (!isDone()) await task();
    } finally {
      rmSync(lock, { recursive: true, force: true });
    }
  }
}

export class Extension {
  readonly profile = mkdtempSync(join(tmpdir(), 'tabpost-extension-'));
  context: BrowserContext;
  id: string;
  optionsPage: Page | undefined;
  #options;
  readonly #allowed = new Set<string>();
  #isInstalled = false;

  /** `options` go to Playwright's `launchPersistentContext`. */
  static async launch(options = {}) {
    const extension = new Extension();
    const path = await buildExtension();
    extension.#options = options;
    await extension.#start([`--load-extension=${path}`]);
    const { context } = extension;
    const background = context.serviceWorkers()[0] ?? (await context.waitForEvent('serviceworker'));
    extension.id = new URL(background.url()).hostname;
    await extension.manage(() =>
      chrome.developerPrivate.updateProfileConfiguration({ inDeveloperMode: true }),
    );
    return extension;
  }

  get origin() {
    return `chrome-extension://${this.id}`;
  }

  async open(path: string) {
    const page = await this.context.newPage();
    await page.goto(`${this.origin}/${path}`);
    return page;
  }

  /** The popup, in a tab. */
  popup(site: string) {
    return this.open(`popup.html?${new URLSearchParams({ site })}`);
  }

  /** Stands in for the user's "Allow" in the browser's own prompt, which a test can't press. */
  async allow(origin: string, rules = []) {
    const patterns = hostPatterns({ origin, rules }).filter((pattern) => !this.#allowed.has(pattern));
    if (patterns.length === 0) return;
    await this.manage(
      async ([id, patterns]) => {
        for (const pattern of patterns) await chrome.developerPrivate.addHostPermission(id, pattern);
      },
      [this.id, patterns],
    );
    for (const pattern of patterns) this.#allowed.add(pattern);
  }

  /** The options page, in a tab that stays open. */
  async options() {
    if (!this.optionsPage || this.optionsPage.isClosed()) this.optionsPage = await this.open('options.html');
    return this.optionsPage;
  }

  /** Switches a site on with these rules, through the options page's import. */
  async protect(origin: string, rules) {
    await this.allow(origin, rules);
    await importSites(await this.options(), [{ origin, rules }]);
  }

  /** Presses "Protect this site", and returns the popup once new pages get the scripts. */
  async switchOn(origin: string) {
    await this.allow(origin);
    const popup = await this.popup(origin);
    await press(popup, 'Protect this site');
    await popup.getByText('Now send one message').waitFor();
    await popup.evaluate(() => chrome.runtime.sendMessage({ service: 'settle', args: [] }));
    return popup;
  }

  /** What each open popup says, to explain a failure. */
  describePopups() {
    const popups = this.context.pages().filter((page) => page.url().includes('/popup.html'));
    return Promise.all(
      popups.map(async (popup) => (await popup.locator('body').innerText()).replace(/\n+/g, ' | ')),
    );
  }

  /** Switches every site off, which erases its entries. */
  async stopAll() {
    const options = await this.options();
    await options.getByRole('heading', { name: 'Sites and rules' }).waitFor();
    await options.getByRole('heading', { level: 2 }).first().waitFor();
    const count = await options.getByRole('button', { name: 'Stop protecting' }).count();
    for (let left = count; left > 0; left--) {
      await press(options, 'Stop protecting');
      await press(options, 'Erase and stop');
      await options
        .getByRole('button', { name: 'Stop protecting' })
        .nth(left - 1)
        .waitFor({ state: 'detached' });
    }
    // The hosts are given back last.
    while (await options.evaluate(async () => (await chrome.permissions.getAll()).origins.length))
      await sleep(10);
  }

  /** Runs `task` on chrome://extensions. */
  manage(task, argument?) {
    return this.#evaluate('chrome://extensions', task, argument);
  }

  /** Runs `task` in a page of the extension. */
  evaluate(task, argument?) {
    return this.#evaluate(`${this.origin}/manifest.json`, task, argument);
  }

  /** Runs `expression` in a site's worker, which is named by its origin. */
  inWorker(origin: string, expression: string) {
    return this.#withTarget(
      'shared_worker',
      ({ title }) => title === origin,
      (session, targetId) => commandTarget(session, targetId, 'Runtime.evaluate', { expression }),
    );
  }

  /** Closes the first target of this type, such as `service_worker`, whose URL has `path`. */
  kill(type: string, path = '') {
    return this.#withTarget(
      type,
      ({ url }) => url.startsWith(`${this.origin}/${path}`),
      (session, targetId) => session.send('Target.closeTarget', { targetId }),
    );
  }

  async #withTarget(type: string, isWanted, task) {
    const session = await this.context.browser().newBrowserCDPSession();
    const { targetInfos } = await session.send('Target.getTargets');
    const target = targetInfos.find((each) => each.type === type && isWanted(each));
    if (!target)
      throw new Error(`The extension has no ${type}: ${targetInfos.map((each) => each.type + each.url)}`);
    await task(session, target.targetId);
    await session.detach();
  }

  /**
   * A true restart: the browser finds the extension in its profile. With `--load-extension` again, it
   * would be a fresh install. `whileClosed` runs in between.
   */
  async restart(whileClosed?: () => unknown) {
    await this.context.close();
    if (!this.#isInstalled) {
      const path = join(this.profile, 'Default/Preferences');
      const preferences = JSON.parse(readFileSync(path, 'utf8'));
      // "Unpacked", in place of "from the command line".
      preferences.extensions.settings[this.id].location = 4;
      writeFileSync(path, JSON.stringify(preferences));
      this.#isInstalled = true;
    }
    await whileClosed?.();
    await this.#start([]);
  }

  async close() {
    await this.context.close();
    rmSync(this.profile, { recursive: true, force: true, maxRetries: 5 });
  }

  async #evaluate(url: string, task, argument) {
    const page = await this.context.newPage();
    try {
      await page.goto(url);
      return await page.evaluate(task, argument);
    } finally {
      await page.close();
    }
  }

  async #start(args: string[]) {
    this.context = await chromium.launchPersistentContext(this.profile, {
      executablePath: chromiumPath(),
      ignoreDefaultArgs: ['--disable-extensions'],
      ...this.#options,
      args: [...CHROMIUM_ARGS, ...args, ...(this.#options.args ?? [])],
    });
  }
}

export async function importSites(options: Page, sites) {
  const buffer = Buffer.from(JSON.stringify({ version: 1, sites }));
  await options
    .locator('input[type=file]')
    .setInputFiles({ name: 'rules.json', mimeType: 'application/json', buffer });
  const confirm = options.getByRole('button', { name: 'Import and protect' });
  const problem = options.getByRole('alert');
  await confirm.or(problem).waitFor();
  if (await problem.isVisible()) throw new Error(await problem.innerText());
  await press(options, 'Import and protect');
  await confirm.waitFor({ state: 'detached' });
}

export async function confirmRule(popup: Page) {
  await press(popup, 'Protect these messages');
  await popup.getByRole('button', { name: 'Protect these messages' }).waitFor({ state: 'detached' });
}

/** By keyboard, which needs no painted frame, and so is fast in a tab that is not in front. */
export function press(page: Page, name: string) {
  return page.getByRole('button', { name }).first().press('Enter');
}
