/** Each real app is set up through the popup, and then put through a healthy link, an outage and a lost reply. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { confirmRule } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { awayOf, queueOf, recentOf } from '../support/extension-site.ts';
import { dokuwiki } from './sites/dokuwiki.ts';
import { fossil } from './sites/fossil.ts';
import { aiSdk, apollo, EDITORS, editors, htmx, trpc, turbo } from './sites/frameworks.ts';
import { Front } from './sites/front.ts';
import { mediawiki } from './sites/mediawiki.ts';
import { Programs } from './sites/programs.ts';
import { redmine } from './sites/redmine.ts';
import { tiddlywiki } from './sites/tiddlywiki.ts';
import { waline } from './sites/waline.ts';
import { wordpress } from './sites/wordpress.ts';

const world = shareExtension();

/**
 * An app gives its ways of sending. Each has `open(page)`, `send(page, text)`, `shows(page, text)`, which locates
 * the app's sign of success, and `stored()`, which gives all that the server holds. `isSend` tells the real request
 * from a draft with the same text, and `prepare(page, text)` takes any step that needs the server before a send.
 */
describe.each([
  ['WordPress', wordpress, ['comment form', 'admin reply', 'editor']],
  ['MediaWiki', mediawiki, ['page edit']],
  ['Waline', waline, ['comment']],
  ['AI SDK', aiSdk, ['useChat']],
  ['Turbo', turbo, ['form']],
  ['Apollo', apollo, ['mutation']],
  ['DokuWiki', dokuwiki, ['page edit']],
  ['Fossil', fossil, ['forum post', 'chat']],
  ['Redmine', redmine, ['issue note']],
  ['TiddlyWiki', tiddlywiki, ['note']],
  ['htmx', htmx, ['form']],
  ['tRPC', trpc, ['mutation']],
  ['Rich editors', editors, EDITORS],
])('%s', (_, start, names) => {
  let programs: Programs;
  let front: Front;
  let ways;
  let count = 0;

  beforeAll(async () => {
    [programs, front] = [new Programs(), await Front.start()];
    ways = await start({ programs, front });
  });
  afterAll(async () => {
    front.close();
    await programs.stop();
  });

  test.each(names)('%s: no harm, the text kept, one delivery after an outage, a true doubt', async (name) => {
    const { extension } = world;
    const { origin = front.origin, open, prepare, send, shows, stored, isSend = () => true } = ways[name];
    const [bare, first, healthy, outage, lost] = [
      'Unprotected',
      'First',
      'Healthy',
      'Outage',
      'Unanswered',
    ].map((word) => `${word}${++count} is what I wrote, naïve 離線`);
    const carries = (text) => (request) => request.body.includes(text.split(' ')[0]) && isSend(request);
    const copies = async (text) => (await stored()).split(text).length - 1;
    let errors = [];
    async function opened(text) {
      const page = await extension.context.newPage();
      page.on('pageerror', ({ message }) => errors.push(message));
      page.on('dialog', (dialog) => dialog.accept());
      await open(page);
      await prepare?.(page, text);
      return page;
    }
    /** All that the server and the page's console see of one send that works. */
    async function trace(text) {
      errors = [];
      const page = await opened(text);
      await send(page, text);
      await shows(page, text).first().waitFor();
      await page.close();
      const requests = front.requests
        .filter(carries(text))
        .map(({ method, status, headers: { cookie: _, ...headers } }) => [
          method,
          status,
          Object.keys(headers).sort(),
        ]);
      return { requests, errors, copies: await copies(text) };
    }
    front.up();

    const native = await trace(bare);
    expect(native.copies).toBe(1);
    const popup = await extension.switchOn(origin);
    const learning = await opened(first);
    await send(learning, first);
    await extension.allow(front.origin);
    await expect.poll(() => popup.locator('blockquote').allInnerTexts()).toEqual([first]);
    await confirmRule(popup);
    await learning.close();
    expect(await trace(healthy)).toEqual(native);
    await expect.poll(() => recentOf(popup)).toEqual([`${healthy}: Delivered`, `${first}: Text kept`]);
    expect([await popup.getByRole('status').innerText(), await world.badge()]).toEqual(['Protected', '']);

    const leaving = await opened(outage);
    front.down();
    await send(leaving, outage);
    await expect.poll(() => queueOf(popup)).toEqual([`${outage}: Waiting`]);
    await leaving.close();
    front.up();
    await expect.poll(() => awayOf(popup)).toEqual([`${outage}: Delivered`]);

    const page = await opened(lost);
    front.losesReplyTo = carries(lost);
    await send(page, lost);
    await expect.poll(() => queueOf(popup)).toEqual([`${lost}: May have been sent`]);
    expect([await copies(outage), await copies(lost)]).toEqual([1, 1]);
  });
});
