import { appendFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = '/usr/share/mediawiki';

export async function mediawiki({ programs, front }) {
  programs.need(ROOT, 'mediawiki php-cli php-sqlite3 php-mbstring php-xml php-intl');
  const { dir } = programs;
  const env = { MW_CONFIG_FILE: join(dir, 'LocalSettings.php') };
  const options = {
    dbtype: 'sqlite',
    dbpath: dir,
    confpath: dir,
    server: front.origin,
    scriptpath: '',
    pass: 'test-password',
  };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  await programs.run('php', [`${ROOT}/maintenance/install.php`, ...flags, 'Wiki', 'admin'], env);
  appendFileSync(
    env.MW_CONFIG_FILE,
    `$wgPingback = false; $wgEnableEmail = false; $wgRateLimits = []; $wgCacheDirectory = '${dir}/cache';`,
  );
  front.target = await programs.php(ROOT, env);
  const revisions =
    'action=query&prop=revisions&titles=Notes&rvprop=content&rvslots=main&rvlimit=50&format=json&utf8';

  return {
    'page edit': {
      open: (page) => page.goto(`${front.origin}/index.php?title=Notes&action=edit`),
      async send(page, text) {
        await page.waitForFunction(() => globalThis.mw?.loader.getState('mediawiki.action.edit') === 'ready');
        await page.locator('#wpTextbox1').fill(text);
        // This is what makes it stash the edit.
        await page.locator('#wpSummary').fill('A summary');
        await page.locator('#wpSave').click({ noWaitAfter: true });
      },
      shows: (page, text) => page.locator('.mw-parser-output p', { hasText: text }),
      isSend: ({ url }) => url.includes('action=submit'),
      stored: async () => (await fetch(`http://127.0.0.1:${front.target}/api.php?${revisions}`)).text(),
    },
  };
}
