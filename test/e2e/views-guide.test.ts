/** The to-do list of docs/views.md, as written there, on an API that knows nothing of tabpost. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { filesOf } from '../docs/samples.ts';
import { test } from '../support/fixtures.ts';
import { bundle } from '../support/guide-bundle.ts';

const files = filesOf('docs/views.md');

async function startSite() {
  const site = { url: '', isDown: false, todos: new Map(), account: 'ann' };
  const scripts = {
    '/main.js': await bundle(files, 'main.js'),
    '/sync.worker.js': await bundle(files, 'sync.worker.js'),
  };
  const server = createServer(async (request, response) => {
    const reply = (type, body) => response.writeHead(200, { 'content-type': type }).end(body);
    const script = scripts[request.url]?.replace('account: "ann"', `account: "${site.account}"`);
    if (script) return reply('text/javascript', script);
    if (!request.url.startsWith('/api/'))
      return reply('text/html', '<input><main></main><script type="module" src="main.js"></script>');
    if (site.isDown) return response.destroy();
    if (request.method === 'GET') return reply('application/json', JSON.stringify([...site.todos.values()]));
    const todo = await json(request);
    site.todos.set(todo.id, todo);
    reply('application/json', '{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(site, { url: `http://127.0.0.1:${server.address().port}` });
}

async function open(browser, site) {
  const tab = await browser.context.newPage();
  onTestFinished(() => tab.close());
  await tab.goto(site.url);
  return tab;
}

const expectRows = (tab, html) => expect.poll(() => tab.locator('main').innerHTML()).toBe(html);

test('the to-do list has under 30 lines, and works offline in two tabs', async ({ browser }) => {
  expect(Object.values(files).join('').split('\n').filter(Boolean).length).toBeLessThan(30);
  const site = await startSite();
  site.todos.set('a', { list: 'home', id: 'a', text: 'milk' });
  const [first, second] = [await open(browser, site), await open(browser, site)];
  await expectRows(second, '<p>milk</p>');

  site.isDown = true;
  await first.fill('input', 'eggs');
  await first.press('input', 'Enter');
  await second.getByText('milk').click();
  await expectRows(first, '<s>milk</s><p>eggs</p>');
  await second.reload();
  await expectRows(second, '<s>milk</s><p>eggs</p>');

  site.todos.set('c', { list: 'home', id: 'c', text: 'tea' });
  site.isDown = false;
  await expect
    .poll(() => [...site.todos.values()])
    .toMatchObject([{ text: 'milk', done: true }, { text: 'tea' }, { text: 'eggs' }]);
  for (const tab of [first, second]) await expectRows(tab, '<s>milk</s><p>tea</p><p>eggs</p>');
});

test("with cookies, a view is not filled with the next account's data", async ({ browser }) => {
  const site = await startSite();
  site.todos.set('a', { list: 'home', id: 'a', text: 'of ann' });
  const ann = await open(browser, site);
  await expectRows(ann, '<p>of ann</p>');

  site.account = 'bob';
  const bob = await open(browser, site);
  await expectRows(bob, '<p>of ann</p>');
  const refresh = async (text) => {
    site.todos.set('a', { list: 'home', id: 'a', text });
    for (const tab of [ann, bob]) await tab.evaluate(() => dispatchEvent(new Event('focus')));
    await expectRows(bob, `<p>${text}</p>`);
  };
  await refresh('of bob');
  await refresh('also of bob');
  expect(await ann.locator('main').innerHTML()).toBe('<p>of ann</p>');
});
