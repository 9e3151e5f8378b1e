import { join } from 'node:path';

const PROGRAM = join(import.meta.dirname, '../node_modules/tiddlywiki/tiddlywiki.js');

/** Its page has a queue of its own, and saves each draft to the address where a note goes. */
export async function tiddlywiki({ programs, front }) {
  await programs.run(process.execPath, [PROGRAM, 'wiki', '--init', 'server']);
  front.target = await programs.serve(process.execPath, (port) => [
    PROGRAM,
    'wiki',
    '--listen',
    'host=127.0.0.1',
    `port=${port}`,
  ]);
  return {
    note: {
      async open(page) {
        await page.goto(front.origin);
        await page.getByRole('button', { name: 'new tiddler' }).click();
      },
      async send(page, text) {
        await page.frameLocator('iframe.tc-edit-texteditor-body').locator('textarea').fill(text);
        await page.getByRole('button', { name: 'Confirm changes' }).click();
      },
      shows: (page, text) => page.locator('body:not(.tc-dirty) .tc-tiddler-body', { hasText: text }),
      isSend: ({ url }) => !url.includes('Draft'),
      async stored() {
        const url = `http://127.0.0.1:${front.target}/recipes/default/tiddlers.json?exclude=none`;
        return JSON.stringify((await (await fetch(url)).json()).filter((note) => !note['draft.of']));
      },
    },
  };
}
