import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { Extension } from './extension.ts';
import { queueOf, Site } from './extension-site.ts';

/** One browser for a test file. Each test starts its own sites, so it has its own outboxes. */
export function shareExtension() {
  const sites: Site[] = [];
  const world = {
    extension: undefined as Extension,
    async site(hostname?: string) {
      const site = await Site.start(hostname);
      sites.push(site);
      return site;
    },
    /** `rules` gets the site, whose address the rules need. */
    async protectedSite(rules: (site: Site) => object[], hostname?: string) {
      const site = await world.site(hostname);
      await world.extension.protect(site.origin, rules(site));
      return site;
    },
    /** Opens the popup and waits until it lists exactly these. */
    async expectQueue(site: Site, ...entries: string[]) {
      const popup = await world.extension.popup(site.origin);
      if (entries.length === 0) await popup.getByText(/Nothing is waiting|while you were away/).waitFor();
      await expect.poll(() => queueOf(popup)).toEqual(entries);
      return popup;
    },
  };
  beforeAll(async () => {
    world.extension = await Extension.launch();
  });
  afterEach(async () => {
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
