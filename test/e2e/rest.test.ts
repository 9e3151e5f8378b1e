import { dirname } from 'node:path';
import { expect } from 'vitest';
import { printed, startExample } from '../package/example.ts';
import { enter, exampleTest, expectRows, expectStatus, stored } from '../package/example-tabs.ts';

const test = exampleTest('rest-sse');
const titles = (example) => stored(example, 'SELECT title FROM todos ORDER BY rowid');
const count = (example, request: string) => example.requests.filter((made) => made === request).length;
const differences = (example) => example.requests.filter((made) => made.includes('/difference')).length;

test('two tabs share one event stream, and updates reach the view without a refetch', async ({
  example,
  tabs,
}) => {
  const [first, second] = tabs;
  await enter(first, 'Milk', '<b>Tea</b> 茶');
  await expectRows(tabs, 'Milk:synced', '<b>Tea</b> 茶:synced');
  const fetches = differences(example);

  await second.getByRole('checkbox', { name: 'Milk' }).click();
  await second.getByRole('button', { name: 'Remove <b>Tea' }).click();
  await expectRows(tabs, 'Milk:synced');
  expect(await first.getByRole('checkbox').isChecked()).toBe(true);
  expect(stored(example, 'SELECT done FROM todos')).toEqual([1]);
  expect(differences(example)).toBe(fetches);
  expect(count(example, 'GET /api/events')).toBe(1);
});

test('a to-do stays shown when its reply comes and its update does not', async ({ example, tabs: [tab] }) => {
  await enter(tab, 'Milk');
  await expectRows([tab], 'Milk:synced');
  await tab.evaluate(() => {
    window.removals = 0;
    const observer = new MutationObserver((records) => {
      window.removals += records.filter(({ removedNodes }) => removedNodes.length > 0).length;
    });
    observer.observe(document.querySelector('ul'), { childList: true });
  });
  example.losingUpdates = true;
  const before = differences(example);
  await enter(tab, 'Tea');
  await expect.poll(() => differences(example)).toBe(before + 1);
  example.losingUpdates = false;
  await enter(tab, 'Jam');
  await expectRows([tab], 'Milk:synced', 'Tea:synced', 'Jam:synced');
  expect(await tab.evaluate(() => window.removals)).toBe(0);
});

test('to-dos land once and in order through lost replies, an outage and a reload', async ({
  example,
  tabs,
}) => {
  const [first, second] = tabs;
  example.losingReplies = example.losingUpdates = true;
  await enter(first, 'One', 'Two');
  await expect.poll(() => count(example, 'POST /api/todos')).toBeGreaterThan(2);
  expect(titles(example)).toEqual(['One']);

  await example.killServer();
  await expectStatus(second, 'offline');
  await enter(second, 'Three');
  await first.reload();
  await expectRows([first], 'One:pending', 'Two:pending', 'Three:pending');

  example.losingReplies = example.losingUpdates = false;
  await example.startServer();
  await expectRows(tabs, 'One:synced', 'Two:synced', 'Three:synced');
  expect(titles(example)).toEqual(['One', 'Two', 'Three']);
  expect(example.connections.size).toBe(1);
});

test('the list opens with the server down, and a refused to-do stays until it is discarded', async ({
  example,
  tabs: [tab],
}) => {
  await tab.goto(`${example.url}/?user=+Mary-Ann+李`);
  await enter(tab, 'Milk');
  await expectRows([tab], 'Milk:synced');
  expect(stored(example, 'SELECT account FROM todos')).toEqual(['mary-ann 李']);
  await tab.getByRole('textbox').evaluate((input) => input.removeAttribute('maxlength'));
  const long = 'x'.repeat(201);
  await enter(tab, long);
  await expectRows([tab], 'Milk:synced', `${long}:failed`);

  await example.killServer();
  await tab.reload();
  await expectRows([tab], 'Milk:synced', `${long}:failed`);
  await tab.getByRole('button', { name: 'Discard' }).click();
  await expectRows([tab], 'Milk:synced');
});

test('a port that is taken gets a sentence, not a stack trace', async ({ example }) => {
  const second = startExample('rest-sse', {
    PORT: new URL(example.url).port,
    DATA_DIR: `${dirname(example.database)}/second`,
  });
  const { message } = await printed(second, /Open http/).catch((error) => error);
  expect(message).toMatch(/Port \d+ is taken/);
  expect(message).not.toContain('    at ');
});
