import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { confirmRule, Extension } from './extension.ts';
import { queueOf, Site, say } from './extension-site.ts';

/** Some real apps' pages ask for outside hosts. */
const LOOPBACK_ONLY =
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost';

async function readStorage() {
  const result = (request) =>
    new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
  const texts = [];
  for (const { name } of await indexedDB.databases()) {
    const database = await result(indexedDB.open(name));
    texts.push(name);
    for (const store of database.objectStoreNames) {
      for (const value of await result(database.transaction(store).objectStore(store).getAll()))
        texts.push(value instanceof Blob ? await value.text() : JSON.stringify(value));
    }
    database.close();
  }
  return texts.join('\n') + JSON.stringify(localStorage);
}

/** One browser for a test file. Each test starts its own sites, so it has its own outboxes. */
export function shareExtension() {
  const sites: Site[] = [];
  const world = {
    extension: undefined as Extension,
    async site(hostname?: string, secure?: boolean) {
      const site = await Site.start(hostname, secure);
      sites.push(site);
      return site;
    },
    /** `rules` gets the site, whose address the rules need. */
    async protectedSite(rules: (site: Site) => object[], hostname?: string) {
      const site = await world.site(hostname);
      await world.extension.protect(site.origin, rules(site));
      return site;
    },
    /** Protects the site from its popup, and opens one of its pages. */
    async setUp(site: Site, path = '/app') {
      const popup = await world.extension.switchOn(site.origin);
      return { popup, page: await site.open(world.extension.context, path) };
    },
    /** As `setUp`, and then confirms the rule that is learned from `first`. */
    async learn(site: Site, first = (page) => say(page, 'The first one'), path = '/app') {
      const opened = await world.setUp(site, path);
      await first(opened.page);
      await confirmRule(opened.popup);
      return opened;
    },
    badge: () => world.extension.context.serviceWorkers()[0].evaluate(() => chrome.action.getBadgeText({})),
    /** Everything that the extension has stored, as text. */
    stored: () => world.extension.evaluate(readStorage),
    /** Opens the popup and waits until it lists exactly these. */
    async expectQueue(site: Site, ...entries: string[]) {
      const popup = await world.extension.popup(site.origin);
      if (entries.length === 0) await popup.getByRole('button', { name: 'Stop protecting' }).waitFor();
      await expect.poll(() => queueOf(popup)).toEqual(entries);
      return popup;
    },
  };
  beforeAll(async () => {
    world.extension = await Extension.launch({ args: ['--ignore-certificate-errors', LOOPBACK_ONLY] });
  });
  afterEach(async ({ task }) => {
    if (task.result.state === 'fail')
      console.error(
        await world.extension.describePopups(),
        sites.map(({ log }) => log.slice(-12).join(', ')),
      );
    const { context, optionsPage } = world.extension;
    const opened = context
      .pages()
      .slice(1)
      .filter((page) => page !== optionsPage);
    await Promise.all(opened.map((page) => page.close()));
    await world.extension.stopAll();
    await context.clearCookies();
    await Promise.all(sites.splice(0).map((site) => site.close()));
  });
  afterAll(() => world.extension?.close());
  return world;
}
