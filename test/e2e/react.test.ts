import { afterAll, beforeAll, expect, test } from 'vitest';
import { Browser } from '../support/browser.ts';
import { startBareApp } from '../support/demo-bare.ts';

let app;
let browser;
const complaints = [];

beforeAll(async () => {
  [app, browser] = await Promise.all([startBareApp(), Browser.launch()]);
  browser.context.on('weberror', (error) => complaints.push(error.error().message));
  browser.context.on(
    'console',
    (message) => /error|warning/.test(message.type()) && complaints.push(message.text()),
  );
});
afterAll(() => Promise.all([browser.close(), app.close()]));

const items = (tab) => () => tab.getByRole('listitem').allTextContents();

test('server markup hydrates under StrictMode, and the hooks follow a send from the click to the server', async () => {
  const tab = await app.open(browser.context, 'ann');
  const beforePaint = await tab.evaluate(async () => {
    chat.send('hello');
    for (let turns = 0; turns < 5; turns++) await undefined;
    return document.querySelector('main').textContent;
  });
  expect(beforePaint).toMatch(/1 in the outbox.*sending: hello/);
  await tab.getByText('0 in the outbox').waitFor();
  expect(await items(tab)()).toEqual(['sent: hello']);
  expect(app.sync.stats().sockets).toBe(1);
  expect(complaints).toEqual([]);
  await tab.close();
});

test('a change of account closes the old client and never renders its messages, and unmounting closes the new one', async () => {
  const tab = await app.open(browser.context, 'bob');
  await tab.evaluate(() => chat.send('for members').settled);
  await tab.evaluate(() => setAccount('stranger'));
  await tab.waitForFunction(
    () => window.client?.account === 'stranger' && client.status.connection === 'online',
  );
  const states = () =>
    tab.evaluate(() =>
      [...new Set(commits.flatMap(({ client }) => client ?? []))].map(({ status }) => status.connection),
    );
  expect(await states()).toEqual(['closed', 'online']);
  const mixed = await tab.evaluate(
    () =>
      commits.filter(
        (each) => each.account === 'stranger' && (each.messages.length > 0 || each.client?.account === 'bob'),
      ).length,
  );
  expect(mixed).toBe(0);

  await tab.evaluate(() => root.unmount());
  await expect.poll(states).toEqual(['closed', 'closed']);
  // This would stay at one if StrictMode's first client had been left open.
  await expect.poll(() => app.sync.stats().sockets).toBe(0);
  expect(complaints).toEqual([]);
});
