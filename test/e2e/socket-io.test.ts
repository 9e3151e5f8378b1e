import { rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from 'vitest';
import { printed, startExample } from '../package/example.ts';
import { enter, exampleTest, expectRows, expectStatus, stored } from '../package/example-tabs.ts';

const test = exampleTest('socket-io');
const texts = (example) => stored(example, 'SELECT text FROM notes ORDER BY id');

test('notes land once and in order over one socket, through a lost reply, an outage and a reload', async ({
  example,
  tabs,
}) => {
  const [first, second] = tabs;
  await enter(first, '<b>Hello</b> 你好');
  await expectRows(tabs, '<b>Hello</b> 你好:sent');
  expect(example.connections.size).toBe(1);

  example.losingUpdates = true;
  await enter(first, 'One', 'Two');
  await expect.poll(() => example.lost).toBeGreaterThan(0);
  expect(texts(example).slice(1)).toEqual(['One']);

  await example.killServer();
  await expectStatus(second, 'offline');
  await enter(second, 'Three');
  await first.reload();
  await expectRows([first], '<b>Hello</b> 你好:sent', 'One:pending', 'Two:pending', 'Three:pending');

  example.losingUpdates = false;
  await example.startServer();
  await expectRows(tabs, '<b>Hello</b> 你好:sent', 'One:sent', 'Two:sent', 'Three:sent');
  expect(texts(example).slice(1)).toEqual(['One', 'Two', 'Three']);
  expect(example.connections.size).toBe(1);
});

test('a server that cannot resume from the cursor resets every tab, and the outbox is kept', async ({
  example,
  tabs,
}) => {
  await enter(tabs[0], 'Forgotten');
  await expectRows(tabs, 'Forgotten:sent');
  await example.killServer();
  rmSync(example.database);
  await enter(tabs[1], 'Kept');
  await example.startServer();
  await expectRows(tabs, 'Kept:sent');
  expect(texts(example)).toEqual(['Kept']);
});

test('a user with any name posts, and a new device gets the notes so far', async ({ example, tabs }) => {
  await enter(tabs[0], 'First');
  await expectRows(tabs, 'First:sent');
  await tabs[1].goto(`${example.url}/?user=mary-ann`);
  await enter(tabs[1], 'Second');
  await expectRows(tabs, 'First:sent', 'Second:sent');
  expect(stored(example, 'SELECT account FROM notes ORDER BY id')).toEqual(['ann', 'mary-ann']);
});

test('a port that is taken gets a sentence, not a stack trace', async ({ example }) => {
  const second = startExample('socket-io', {
    PORT: new URL(example.url).port,
    DATA_DIR: `${dirname(example.database)}/second`,
  });
  const { message } = await printed(second, /Open http/).catch((error) => error);
  expect(message).toMatch(/Port \d+ is taken/);
  expect(message).not.toContain('    at ');
});
