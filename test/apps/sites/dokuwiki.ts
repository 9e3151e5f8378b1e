import { globSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';

const FOLDERS = 'attic cache index locks log media media_attic media_meta meta pages tmp'.split(' ');

export async function dokuwiki({ programs, front }) {
  programs.need('/usr/share/dokuwiki', 'dokuwiki php-cli');
  const { dir } = programs;
  for (const name of FOLDERS) mkdirSync(join(dir, name));
  writeFileSync(join(dir, 'local.php'), `<?php $conf['savedir'] = '${dir}'; $conf['updatecheck'] = 0;`);
  writeFileSync(join(dir, 'first.php'), `<?php define('DOKU_CONF', '${dir}/');`);
  const notes = join(dir, 'pages/notes.txt');
  writeFileSync(notes, 'Notes');
  front.target = await programs.php('/usr/share/dokuwiki', {}, `auto_prepend_file=${dir}/first.php`);

  return {
    'page edit': {
      async open(page) {
        // DokuWiki names a revision by its second, so a save in the same second would overwrite the last.
        await setTimeout(Math.max(0, statSync(notes).mtimeMs + 1000 - Date.now()));
        await page.goto(`${front.origin}/doku.php?id=notes&do=edit`);
      },
      async send(page, text) {
        await page.locator('#wiki__text').fill(text);
        await page.locator('#edbtn__save').click({ noWaitAfter: true });
      },
      shows: (page, text) => page.locator('.page p', { hasText: text }),
      stored: () =>
        globSync(`${dir}/attic/*.gz`)
          .map((path) => gunzipSync(readFileSync(path)))
          .join(),
    },
  };
}
