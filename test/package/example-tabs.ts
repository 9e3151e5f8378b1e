import { DatabaseSync } from 'node:sqlite';
import { expect } from 'vitest';
import { test as base } from '../support/fixtures.ts';
import { Example } from './example.ts';

/** Gives each test the named example with a fresh database, and two tabs that are online. */
export function exampleTest(name: string) {
  return base.extend({
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    example: async ({}, use) => {
      const example = await Example.start(name);
      await use(example);
      await example.close();
    },
    tabs: async ({ browser, example }, use) => {
      const errors = [];
      const tabs = [await browser.context.newPage(), await browser.context.newPage()];
      for (const tab of tabs) {
        tab.on('pageerror', (error) => errors.push(error));
        await tab.goto(example.url);
        await expectStatus(tab, 'online');
        await tab.evaluate(() => navigator.serviceWorker.ready.then(() => undefined));
      }
      await use(tabs);
      await Promise.all(tabs.map((tab) => tab.close()));
      expect(errors).toEqual([]);
    },
  });
}

export const expectStatus = (tab, status: string) =>
  expect.poll(() => tab.getByRole('status').textContent()).toBe(status);

export async function enter(tab, ...texts: string[]) {
  for (const text of texts) {
    await tab.getByRole('textbox').fill(text);
    await tab.getByRole('textbox').press('Enter');
  }
}

/** Every tab ends up with exactly these rows, each as `text:state`. */
export async function expectRows(tabs, ...rows: string[]) {
  const read = (items) =>
    items.map((item) => `${item.querySelector('[dir]').textContent}:${item.dataset.state}`);
  for (const tab of tabs) await expect.poll(() => tab.locator('li').evaluateAll(read)).toEqual(rows);
}

/** The first column of each row, straight from the server's database. */
export function stored(example: Example, query: string) {
  const database = new DatabaseSync(example.database, { timeout: 5000 });
  const rows = database.prepare(query).all();
  database.close();
  return rows.map((row) => Object.values(row)[0]);
}
