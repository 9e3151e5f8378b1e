/** Drives an app that has a chat and a to-do list, as the guides build them. */
import { expect, onTestFinished } from 'vitest';

/** What a browser logs by itself while a server is down. */
const OUTAGE_NOISE = /Failed to load resource|WebSocket connection/;

export async function enter(tab, label: string, text: string) {
  const input = tab.getByRole('textbox', { name: label, exact: true });
  await input.fill(text);
  await input.press('Enter');
}

export const rows = (tab, list: string) => tab.getByRole('list', { name: list }).getByRole('listitem');

export const expectStatus = (tab, status: string) =>
  expect.poll(() => tab.getByRole('status').textContent()).toContain(status);

/** A tab that is online. Its errors and warnings, such as of hydration, fail the test. */
export async function openTab(browser, url: string) {
  const tab = await browser.context.newPage();
  const complaints = [];
  tab.on('pageerror', (error) => complaints.push(error.message));
  tab.on('console', (message) => {
    if (/error|warning/.test(message.type()) && !OUTAGE_NOISE.test(message.text()))
      complaints.push(message.text());
  });
  onTestFinished(async () => {
    await tab.close();
    expect(complaints).toEqual([]);
  });
  await tab.goto(url);
  await expectStatus(tab, 'online');
  return tab;
}

/** `start` starts the server, and gives the function that kills it. Returns the two tabs that are left open. */
export async function driveThroughOutage(browser, url: string, start: () => Promise<() => Promise<void>>) {
  const stop = await start();
  const first = await openTab(browser, url);
  const second = await openTab(browser, url);
  const sendBoth = async (tab, text) => {
    await enter(tab, 'Message', text);
    await enter(tab, 'To-do', text);
  };
  const expectEverywhere = async (tabs, states: Record<string, string>) => {
    const texts = Object.keys(states);
    // An assistant's replies are not the user's messages.
    const read = (items) =>
      items
        .map((item) => [item.textContent.trim(), item.dataset.state])
        .filter(([, state]) => state !== undefined);
    for (const tab of tabs) {
      await expect.poll(() => rows(tab, 'Messages').evaluateAll(read)).toEqual(Object.entries(states));
      await expect.poll(() => rows(tab, 'To-dos').allInnerTexts()).toEqual(texts);
    }
  };

  await sendBoth(first, 'one');
  await expectEverywhere([first, second], { one: 'sent' });
  expect(await browser.sharedWorkers(url)).toHaveLength(1);

  await stop();
  await sendBoth(first, 'two');
  await expectEverywhere([first, second], { one: 'sent', two: 'pending' });
  await sendBoth(second, 'three');
  await expectEverywhere([first, second], { one: 'sent', two: 'pending', three: 'pending' });
  await expectStatus(second, 'offline');
  await first.close();

  await start();
  const third = await openTab(browser, url);
  await expectEverywhere([second, third], { one: 'sent', two: 'sent', three: 'sent' });
  return [second, third];
}
