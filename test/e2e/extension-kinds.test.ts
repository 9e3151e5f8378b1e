/** Each kind of site is set up from the popup, comes to no harm, and gets a true word about each message. */
import { describe, expect, test } from 'vitest';
import { confirmRule, press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import {
  awayOf,
  byExtension,
  composer,
  html,
  linked,
  queueOf,
  recentOf,
  say,
} from '../support/extension-site.ts';
import { blog, jsonChat, streamingChat } from '../support/extension-stand-ins.ts';

const world = shareExtension();
const results = (page) => page.evaluate(() => results);
const HTML = { 'content-type': 'text/html' };

async function comment(frame, text: string, button = '#post') {
  await frame.locator('textarea').waitFor();
  await linked(frame);
  await frame.locator('textarea').fill(text);
  await frame.locator(button).press('Enter');
}

/** Sends during an outage and closes the tab. `whileDown` may change what the server will do. */
async function leave(site, { page, popup }, texts, whileDown?) {
  site.down();
  await say(page, ...texts);
  await expect.poll(() => queueOf(popup)).toEqual(texts.map((text) => `${text}: Waiting`));
  await page.close();
  whileDown?.();
  site.up();
}

describe.each([
  ['HTTP/1.1', false],
  ['HTTPS with HTTP/2', true],
])('over %s', (_, secure) => {
  test('a form post works as before, and after an outage arrives once with its file', async () => {
    const site = await world.site(undefined, secure);
    const comments = blog(site);
    const { page, popup } = await world.learn(site, (page) => comment(page, 'The first one'));
    await comment(page, 'On a healthy link');
    await page.waitForURL(/#comment-2/);
    await expect
      .poll(() => recentOf(popup))
      .toEqual(['On a healthy link: Delivered', 'The first one: Text kept']);
    const [native, watched] = site.received.map(
      ({ headers: { 'content-type': _, 'content-length': __, ...rest } }) => rest,
    );
    expect(watched).toEqual(native);
    expect(await popup.getByRole('status').innerText()).toBe('Protected');

    site.down();
    await comment(page, 'With the tab open');
    await page.getByText('Your message is saved').waitFor();
    await page.locator('#post').press('Enter');
    site.up();
    await page.getByRole('listitem').getByText('With the tab open').waitFor();

    site.down();
    await page
      .locator('[type=file]')
      .setInputFiles({ name: 'a.bin', mimeType: 'image/png', buffer: Buffer.of(0, 255, 13) });
    await comment(page, 'With the tab closed');
    await expect.poll(world.badge).toBe('1');
    await page.close();
    site.up();
    await expect.poll(() => awayOf(popup)).toContain('With the tab closed: Delivered');
    expect(comments).toEqual([
      'The first one',
      'On a healthy link',
      'With the tab open',
      'With the tab closed 0,255,13',
    ]);
  });

  test('a streamed reply streams, Stop stops it, and replays pass a server that keeps connections alive', async () => {
    const site = await world.site(undefined, secure);
    const chat = streamingChat(site);
    const { page, popup } = await world.learn(site);
    chat.isPaced = true;
    await page.evaluate(() => Object.assign(document, { title: '' }).title);
    await say(page, 'stopped');
    await page.waitForFunction(() => document.title === 'data: one');
    await page.evaluate(() => controller.abort());
    await expect.poll(() => chat.stopped).toBe(1);
    chat.isPaced = false;
    await say(page, 'second', 'third');
    await expect.poll(() => results(page)).toEqual([200, 'AbortError', 200, 200]);
    await expect.poll(() => recentOf(popup)).toContain('stopped: Delivered');

    await leave(site, { page, popup }, ['a', 'b', 'c']);
    await expect.poll(() => awayOf(popup)).toEqual(['a: Delivered', 'b: Delivered', 'c: Delivered']);
    expect(chat.prompts).toEqual(['The first one', 'stopped', 'second', 'third', 'a', 'b', 'c']);
  });

  test('a lost reply is in doubt, with all of its text, and is neither repeated nor in the way', async () => {
    const site = await world.site(undefined, secure);
    const messages = jsonChat(site);
    const { page, popup } = await world.learn(site);
    const long = `${'A long message. '.repeat(60)}The end`;
    site.repliesToLose = 1;
    await say(page, long);
    await expect.poll(() => queueOf(popup)).toEqual([`${long}: May have been sent`]);
    await page.getByText('may have been sent').waitFor();
    await expect
      .poll(() => popup.evaluate(() => chrome.notifications.getAll()))
      .toHaveProperty([site.origin]);
    await say(page, 'next');
    await expect.poll(() => results(page)).toEqual([200, 'TypeError', 200]);
    expect(messages).toEqual(['The first one', long, 'next']);

    await expect.poll(() => recentOf(popup)).toContain('next: Delivered');
    await popup.getByRole('button', { name: 'Discard' }).dblclick();
    expect(await queueOf(popup)).toHaveLength(1);
    await press(popup, 'It arrived');
    await expect.poll(() => popup.evaluate(() => chrome.notifications.getAll())).toEqual({});
    expect(await popup.evaluate(() => document.activeElement.localName)).toBe('main');
  });
});

test.each([
  [
    'a maintenance page that starts with a comment',
    { headers: HTML, body: `<!-- x -->${html('Back soon')}` },
  ],
  ["GraphQL's errors", { body: { errors: [{ message: 'Not now' }], data: null } }],
  ['other JSON', { body: { maintenance: true } }],
  ['plain text', { headers: { 'content-type': 'text/plain' }, body: 'Back soon' }],
])('a 200 that is %s is not called delivered', async (_, answer) => {
  const site = await world.site();
  jsonChat(site);
  const opened = await world.learn(site);
  await leave(site, opened, ['keep me'], () => {
    site.routes['POST /say'] = () => answer;
  });
  await expect.poll(() => queueOf(opened.popup)).toEqual(['keep me: May have been sent']);
  expect(await opened.popup.locator('main').innerText()).not.toMatch(/Delivered/);
});

test('set-up picks the real send over a draft, a preview and an autosave with the same text', async () => {
  const site = await world.site();
  const comments = blog(site);
  const form = site.pages['/app'];
  site.pages['/app'] = () => `${form()}<script>
    const stash = (url, action) => fetch(url, { method: 'POST', body: new URLSearchParams({ action, text: document.forms[0].comment.value }) });
    post.onfocus = () => stash('/raw/api', 'stashedit');
    post.onclick = () => void stash('/raw/api', 'stashedit');
  </script>`;
  const { page, popup } = await world.setUp(site);
  await comment(page, 'Only looking', '#preview');
  await page.waitForURL(/comment$/);
  await page.goto(`${site.origin}/app`);
  await comment(page, 'For real');
  await expect.poll(() => popup.locator('.card code').allInnerTexts()).toEqual(['POST /comment']);
  await confirmRule(popup);

  await comment(page, 'Looking again', '#preview');
  await page.waitForURL(/comment$/);
  await expect.poll(async () => (await recentOf(popup))[0]).toBe('Looking again: Text kept');
  expect(comments).toEqual(['For real']);
});

test('a form that is submitted from its preview, with nothing typed there, is learned and delivered', async () => {
  const site = await world.site();
  const comments = blog(site);
  const viaPreview = async (page, text, beforePost?) => {
    await comment(page, text, '#preview');
    await page.waitForURL(/comment$/);
    beforePost?.();
    await page.locator('#post').press('Enter');
  };
  const { page, popup } = await world.learn(site, (page) => viaPreview(page, 'The first one'));
  await viaPreview(page, 'Looked at first', () => site.down());
  await expect.poll(() => queueOf(popup)).toEqual(['Looked at first: Waiting']);
  site.up();
  await expect.poll(() => awayOf(popup)).toEqual(['Looked at first: Delivered']);
  await page.getByRole('listitem').getByText('Looked at first').waitFor();
  expect(comments).toEqual(['The first one', 'Looked at first']);
});

test('a refusal that redirects as a success does, and puts the text back in its field, is not called delivered', async () => {
  const site = await world.site();
  let refused = '';
  site.pages['/app'] = () =>
    `<form method="post" action="/mail"><textarea name="text">${refused}</textarea><button id="post">Send</button></form>`;
  site.routes['POST /mail'] = ({ body }) => {
    if (body.includes('spam')) refused = new URLSearchParams(`${body}`).get('text');
    return { status: 302, headers: { location: '/app' } };
  };
  const { page, popup } = await world.learn(site, (page) => comment(page, 'The first one'));
  site.down();
  await comment(page, 'Taken for spam');
  await expect.poll(() => queueOf(popup)).toEqual(['Taken for spam: Waiting']);
  await page.close();
  site.up();
  await expect.poll(() => queueOf(popup)).toEqual(['Taken for spam: May have been sent']);
});

test('a refused edit is not called delivered because the old article has most of its words', async () => {
  const site = await world.site();
  let article = 'Hedgehogs hibernate throughout northern winters beneath fallen leaves';
  site.pages['/read'] = () => `<p>${article}`;
  site.pages['/app'] = () =>
    `<form method="post" action="/edit"><textarea name="text">${article}</textarea><button id="post">Save</button></form>`;
  site.routes['POST /edit'] = ({ body }) => {
    if (!body.includes('too')) article = new URLSearchParams(`${body}`).get('text');
    return { status: 302, headers: { location: '/read' } };
  };
  const { page, popup } = await world.learn(site, (page) => comment(page, `${article} often`));
  await page.goto(`${site.origin}/app`);
  site.down();
  await comment(page, `${article} too`);
  await expect.poll(world.badge).toBe('1');
  await page.close();
  site.up();
  await expect.poll(() => queueOf(popup)).toEqual([`${article} too: May have been sent`]);
});

test('a second press in an outage is one message though its time differs, and neither a failing OPTIONS nor a slow reply holds one up', async () => {
  const site = await world.site();
  const messages = jsonChat(site);
  site.pages['/app'] = composer(`return json('/say', { text, at: performance.now() })`).replace(
    'event.target.reset();',
    '',
  );
  site.server.prependListener('request', ({ method }) =>
    Object.assign(site, { probeStatus: () => (method === 'OPTIONS' ? 502 : 204) }),
  );
  site.routes['OPTIONS /say'] = site.routes['HEAD /say'] = () => ({});
  const store = site.routes['POST /say'];
  site.routes['POST /say'] = (request) =>
    request.body.includes('slow') ? new Promise(() => {}) : store(request);
  const { page, popup } = await world.learn(site);
  site.down();
  await say(page, 'impatient');
  await expect.poll(() => queueOf(popup)).toEqual(['impatient: Waiting']);
  await page.keyboard.press('Enter');
  await expect.poll(() => results(page)).toEqual([200, 'TypeError']);
  site.up();
  await expect.poll(() => results(page)).toEqual([200, 'TypeError', 200]);

  await say(page, 'slow');
  await expect.poll(() => site.bodies.at(-1)).toContain('slow');
  await say(page, 'quick');
  await expect.poll(() => messages).toEqual(['The first one', 'impatient', 'quick']);
});

test('a press that is a chain of requests gets no rule, and the popup says why', async () => {
  const site = await world.site();
  site.pages['/app'] = composer(`const { id } = await (await json('/raw/items', { text })).json();
    return json('/raw/attach', { item: id })`);
  site.answer = () => ({ body: { id: 'a1b2c3' } });
  const { page, popup } = await world.setUp(site);
  await say(page, 'In two steps');
  await popup.getByText('in several steps').waitFor();
  expect(await popup.getByRole('button', { name: 'Protect these messages' }).count()).toBe(0);
  expect(await recentOf(popup)).toEqual(['In two steps: Text kept']);
});

test("of an app's own queue, only the message that it handed over is called delivered, and the rest are kept", async () => {
  const site = await world.site();
  const messages = jsonChat(site);
  site.pages['/app'] = composer(
    `return (globalThis.queue = Promise.resolve(globalThis.queue).then(() => json('/say', { text })))`,
  );
  const { page, popup } = await world.learn(site);
  site.down();
  await say(page, 'this is my message number 1', 'this is my message number 2');
  await expect.poll(() => queueOf(popup)).toEqual(['this is my message number 1: Waiting']);
  // The extension sees the emptied field on timers of this page, and a page runs its timers in order.
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 300)));
  await page.close();
  site.up();
  await expect.poll(() => awayOf(popup)).toEqual(['this is my message number 1: Delivered']);
  expect(await recentOf(popup)).toEqual([
    'this is my message number 2: Text kept',
    'The first one: Text kept',
  ]);
  await popup.getByText('Your last message was not caught').waitFor();
  expect(messages).toHaveLength(2);
});

test.each([
  ['a redirect', (messages) => ({ status: 303, headers: { location: `/thread?${messages.length}` } })],
  ['a whole page', (messages) => ({ headers: HTML, body: html(messages.join('<hr>')) })],
])('a fetch whose reply is %s works, and is delivered after an outage', async (_, answer) => {
  const site = await world.site();
  const messages = [];
  site.pages['/thread'] = () => messages.join('<hr>');
  site.pages['/app'] = composer(`return (await json('/say', { text })).url`);
  site.routes['POST /say'] = ({ body }) => messages.push(JSON.parse(body).text) && answer(messages);
  const { page, popup } = await world.learn(site);
  await say(page, 'second', 'third');
  await expect
    .poll(() => recentOf(popup))
    .toEqual(['third: Delivered', 'second: Delivered', 'The first one: Text kept']);
  const [native, ...watched] = (await results(page)).map((url) => new URL(url).pathname);
  expect(watched).toEqual([native, native]);
  await leave(site, { page, popup }, ['fourth', 'fifth']);
  await expect.poll(() => awayOf(popup)).toEqual(['fourth: Delivered', 'fifth: Delivered']);
  expect(messages).toHaveLength(5);
});

test('a form in a frame is learned and delivered, and a lost reply to it is in doubt', async () => {
  const site = await world.site();
  const comments = blog(site);
  site.pages['/outer'] = '<iframe name="inner" src="/app"></iframe>';
  const { page, popup } = await world.learn(
    site,
    (page) => comment(page.frame('inner'), 'The first one'),
    '/outer',
  );
  site.down();
  await comment(page.frame('inner'), 'Framed');
  await expect.poll(() => queueOf(popup)).toEqual(['Framed: Waiting']);
  site.up();
  await page.frame('inner').getByRole('listitem').getByText('Framed').waitFor();
  site.repliesToLose = 1;
  await comment(page.frame('inner'), 'Unanswered');
  await expect.poll(() => queueOf(popup)).toEqual(['Unanswered: May have been sent']);
  expect(comments).toEqual(['The first one', 'Framed', 'Unanswered']);
});

test('a method override and a word for an id are caught, and a batched address is said to have escaped', async () => {
  const site = await world.site();
  site.pages['/app'] = composer(`return json(location.hash.slice(1) || '/raw/boards/news/note', { text },
    { headers: { 'x-http-method-override': 'PUT' } })`);
  const { page, popup } = await world.learn(site);
  await page.goto(`${site.origin}/app#/raw/note.add,note.list?batch=1`);
  await say(page, 'batched');
  await popup.getByText('Your last message was not caught').waitFor();
  expect(await popup.getByRole('status').innerText()).not.toBe('Protected');

  await page.goto(`${site.origin}/app#/raw/boards/sport/note`);
  await leave(site, { page, popup }, ['another board']);
  await expect.poll(() => awayOf(popup)).toEqual(['another board: Delivered']);
  expect(site.received.at(-1)).toMatchObject({
    url: '/raw/boards/sport/note',
    headers: { 'x-http-method-override': 'PUT' },
  });
});

test("on a healthy network the page's own request meets its service worker, sets cookies and reports its upload", async () => {
  const site = await world.site();
  site.routes['GET /sw.js'] = () => ({
    headers: { 'content-type': 'text/javascript' },
    body: `onactivate = (event) => event.waitUntil(clients.claim());
      onfetch = (event) => event.request.url.endsWith('/say') &&
        event.respondWith(fetch(event.request, { headers: { 'x-worker': '1' } }));`,
  });
  site.routes['POST /say'] = () => ({ headers: { 'set-cookie': `seen=${site.received.length}` } });
  site.pages['/app'] = composer(`
    await navigator.serviceWorker.register('/sw.js');
    while (!navigator.serviceWorker.controller) await new Promise((resolve) => setTimeout(resolve, 10));
    const xhr = new XMLHttpRequest();
    const events = [];
    xhr.onloadstart = () => events.push('start');
    xhr.upload.onloadstart = ({ isTrusted }) => events.push(isTrusted);
    xhr.open('POST', '/say');
    await new Promise((onloadend) => Object.assign(xhr, { onloadend }).send(JSON.stringify({ text })));
    return [xhr.status, ...events].join();`);
  const { page, popup } = await world.learn(site);
  await say(page, 'watched');
  await expect.poll(() => recentOf(popup)).toContain('watched: Delivered');
  expect(await results(page)).toEqual(['200,start,true', '200,start,true']);
  const posts = site.received.filter(({ method }) => method === 'POST');
  expect(posts.map((request) => [request.headers['x-worker'], byExtension(request)])).toEqual(
    Array(2).fill(['1', false]),
  );
  expect(await page.evaluate(() => document.cookie)).toBe(`seen=${site.received.length}`);
  expect(await popup.evaluate(() => chrome.declarativeNetRequest.getDynamicRules())).toEqual([]);
  expect(await world.badge()).toBe('');
});

test("a refusal that the page has shown is the app's business: no entry, no alarm, and no later send", async () => {
  const site = await world.site();
  jsonChat(site);
  const { page, popup } = await world.learn(site);
  site.routes['POST /say'] = ({ body }) => ({
    status: body.includes('fast') ? 429 : 422,
    body: { error: 'No' },
  });
  await say(page, 'invalid', 'too fast');
  await expect
    .poll(() => recentOf(popup))
    .toEqual(['too fast: Refused by the site', 'invalid: Refused by the site', 'The first one: Text kept']);
  expect([await results(page), await queueOf(popup), await world.badge()]).toEqual([[200, 422, 429], [], '']);
});
