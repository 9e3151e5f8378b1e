/** The panel in the real DevTools window, on an app that uses the library. */
import { readFile } from 'node:fs/promises';
import { test as base, expect } from 'vitest';
import { Browser } from '../support/browser.ts';
import { Panel } from '../support/devtools.ts';
import { optIn } from '../support/devtools-app.ts';
import { buildExtension } from '../support/extension.ts';
import { expectEverywhere } from '../support/fixtures.ts';
import { send, states, texts, until, World } from '../support/world.ts';

const test = base.extend({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const args = [`--load-extension=${await buildExtension()}`];
      const browser = await Browser.launch({ args, ignoreDefaultArgs: ['--disable-extensions'] });
      await use(browser);
      await browser.close();
    },
    { scope: 'file' },
  ],
  async app({ browser }, use) {
    const world = await World.start(browser);
    await optIn(world);
    const tab = await world.online();
    const panel = await Panel.open(tab);
    await use({ world, tab, panel });
    await world.close();
    expect(panel.errors).toEqual([]);
  },
});

/** The panel shows a fault at once. This waits until the owner has it. */
function inForce(tab, faults) {
  const ask = () => tab.evaluate(() => client.callPlugin('inspector', { t: 'poll', viewer: 'test' }));
  return expect.poll(ask).toMatchObject({ faults });
}

test('a stuck entry says why, and the keyboard alone gets its lane moving', async ({
  app: { world, tab, panel },
}) => {
  const { keyboard } = panel.window;
  await world.server.fail('spam', { permanent: true, code: 'spam', message: 'This looks like spam.' });
  await send(tab, 'spam');
  await expect.poll(() => states(tab)).toEqual(['spam:failed']);
  await world.server.fail('held', { waitMs: 90_000, code: 'slow-down', message: 'Too many posts.' });
  await send(tab, 'held', 'behind', 'unwanted');
  await expect.poll(panel.rows).toMatchObject([
    {
      Entry: 'spam',
      State: 'Failed',
      Why: 'It failed: This looks like spam.',
      Lane: 'general',
      Tab: 'this tab',
    },
    {
      Entry: 'held',
      Attempts: '1',
      Why: expect.stringMatching(/^The server asked to wait \d+ s: Too many posts/),
    },
    { Entry: 'behind', Why: expect.stringMatching(/^Behind one that the server asked to wait \d+ s/) },
    { Entry: 'unwanted' },
  ]);

  await panel.grid().focus();
  await keyboard.press('End');
  await keyboard.press('c');
  await panel.button('Really cancel').waitFor();
  await keyboard.press('Enter');
  await expect.poll(async () => (await panel.rows())[3].State).toMatch(/^Cancel/);
  await keyboard.press('Home');
  await keyboard.press('ArrowDown');
  await expect.poll(() => panel.pane.innerText()).toMatch(/Temporary failure.*slow-down.*text: "held"/s);
  await keyboard.press('Delete');
  await panel.button('Really discard').waitFor();
  await keyboard.press('Enter');
  await expect.poll(() => world.server.texts()).toEqual(['behind']);
  await expect.poll(async () => (await panel.rows())[1].State).toBe('Cancelled');

  await world.server.heal();
  await keyboard.press('Home');
  await keyboard.press('r');
  await expectEverywhere(world, [tab], ['behind', 'spam']);
  await expect
    .poll(async () => (await panel.rows()).at(-1))
    .toMatchObject({ Entry: 'spam', State: 'Sent', Attempts: '2' });
  await keyboard.press('Escape');
  await panel.pane.waitFor({ state: 'detached' });
  await keyboard.press('/');
  await keyboard.type('BEH');
  await expect.poll(panel.rows).toMatchObject([{ Entry: 'behind' }]);
});

test('the open views show their status, entries and errors, and leave when they are closed', async ({
  app: { world, tab, panel },
}) => {
  await panel.tab('Views').click();
  await world.server.fail('spam', { permanent: true, code: 'spam', message: 'This looks like spam.' });
  await send(tab, 'hello', 'spam');
  await tab.evaluate(() => void client.chat('private'));
  await expect
    .poll(() => panel.rowsOf('Views'))
    .toMatchObject([
      {
        View: 'chat',
        Key: 'general',
        Status: 'Ready',
        Entries: '1',
        Tabs: '1',
        Size: expect.stringMatching(/^\d{3} B$/),
        'Last error': '',
      },
      {
        Key: 'private',
        Status: 'Forbidden',
        Entries: '0',
        'Last error': expect.stringMatching(/^forbidden: /),
      },
    ]);
  await tab.evaluate(() => client.chat('private').close());
  await expect.poll(() => panel.rowsOf('Views')).toMatchObject([{ Key: 'general' }]);
});

test("simulated faults show, survive a reload and the worker's death, and end with the panel", async ({
  app: { world, tab, panel },
}) => {
  await panel.button('Drop next update').click();
  await panel.tab('Streams').click();
  await inForce(tab, { dropNextUpdate: true });
  await world.server.post('general', 'bob', [{ text: 'dropped' }]);
  const general = async () =>
    (await panel.rowsOf('Streams')).find(({ Stream }) => Stream.endsWith('general'));
  await expect.poll(general).toMatchObject({ State: 'Behind', 'Local pts': '0', 'Server pts': '1' });
  await panel.button('Fetch difference now').click();
  await expect.poll(() => texts(tab)).toEqual(['dropped']);
  await expect
    .poll(() => panel.rowsOf('Events'))
    .toContainEqual(expect.objectContaining({ Reason: 'Asked for by hand', Result: '1 update, pts 0 → 1' }));

  await panel.tab('Outbox').click();
  await panel.frame.getByLabel('Offline').check();
  await until(tab, () => client.status.connection === 'offline');
  await send(tab, 'waits');
  await tab.reload();
  await expect
    .poll(panel.rows)
    .toMatchObject([{ Entry: 'waits', Tab: 'closed', Why: 'Offline is being simulated.' }]);
  expect(await world.server.texts()).toEqual(['dropped']);

  await world.killWorker();
  await panel.tab('Connection').click();
  await expect
    .poll(() => panel.frame.getByRole('tabpanel').innerText())
    .toMatch(/simulated-offline.*Epoch\s+3/s);
  await send(tab, 'last');
  expect(await world.server.texts()).not.toContain('last');
  await panel.close();
  await expectEverywhere(world, [tab], ['dropped', 'waits', 'last']);
});

test('what a page says is shown as text, and an export leaves text and credentials out', async ({
  app: { tab, panel },
}) => {
  const markup = '<b id="bold">rhubarb</b>';
  await tab.evaluate(async (text) => {
    await client.send('<i id="bold">', { type: 'echo', text, headers: { authorization: 'hunter2' } }).settled;
  }, markup);
  await panel.row(markup).click();
  await expect.poll(() => panel.pane.innerText()).toContain('authorization: "[redacted]"');
  expect(await panel.frame.locator('#bold').count()).toBe(0);

  async function exported(includeText) {
    await panel.button('Export').click();
    await panel.frame.getByLabel('Include text').setChecked(includeText);
    const [download] = await Promise.all([
      panel.window.waitForEvent('download'),
      panel.button('Download').click(),
    ]);
    return readFile(await download.path(), 'utf8');
  }
  const bare = await exported(false);
  expect(bare).not.toMatch(/rhubarb|hunter2/);
  expect(JSON.parse(bare).entries).toMatchObject([{ name: 'echo', state: 'sent', attempts: 1 }]);
  const full = await exported(true);
  expect(full).not.toContain('hunter2');
  expect(JSON.parse(full).entries[0].payload.text).toBe(markup);

  await panel.button('Copy text').click();
  await panel.button('Copied').waitFor();
  await panel.frame.getByLabel('Filter').press('ControlOrMeta+v');
  expect(await panel.frame.getByLabel('Filter').inputValue()).toBe(markup);

  await tab.evaluate(() => {
    const hook = __TABPOST_DEVTOOLS__;
    const honest = hook.exchange.bind(hook);
    hook.exchange = (call) => honest(call).replaceAll('"tabs":[', '"tabs":[{},');
  });
  await expect.poll(() => panel.frame.getByRole('alert').innerText()).toContain("this panel can't read");
});

test('the panel follows the theme, and says how to turn it on', async ({ app: { world, tab, panel } }) => {
  const background = () =>
    panel.frame.locator('.tp').evaluate((root) => getComputedStyle(root).backgroundColor);
  await panel.frame.getByText('The outbox is empty').waitFor();
  await panel.setTheme('dark');
  await expect.poll(background).toBe('rgb(40, 40, 40)');
  await panel.setTheme('default');
  await expect.poll(background).toBe('rgb(255, 255, 255)');

  await tab.goto(`${world.site.url}/?noHook`);
  await panel.frame.getByText('exposeToDevTools(client)').waitFor();
  await tab.goto(`${world.site.url}/?build=plain&user=bob`);
  await panel.frame.getByText('Add "inspector" to the plugins').waitFor();
});

test('a panel whose greeting to DevTools is lost connects by itself', async ({ app: { panel } }) => {
  await panel.window.evaluate(() => {
    globalThis.greetings = 0;
    const loseFirst = (event) => {
      if (event.data === 'registerExtension' && ++globalThis.greetings === 1) event.ports[0].close();
    };
    addEventListener('message', loseFirst);
  });
  await panel.frame.goto(panel.frame.url());
  await panel.frame.getByText('The outbox is empty').waitFor();
  expect(await panel.window.evaluate('greetings')).toBeGreaterThan(1);
});

test('10,000 entries are listed with a screenful of rows, found, and let go', async ({
  app: { world, tab, panel },
}) => {
  await panel.button('Pause sending').click();
  await inForce(tab, { paused: true });
  await tab.evaluate(
    () =>
      Array.from({ length: 10_000 }, (_, i) =>
        client.send(`lane ${i % 7}`, { type: 'echo', text: `n${i + 1}.` }),
      ).at(-1).saved,
  );
  await panel.frame.getByText('10,000 entries').waitFor();
  expect((await panel.rows()).length).toBeLessThan(50);

  await panel.grid().press('Home');
  await panel.row('n1.').waitFor();
  // The list is hidden while it is still scrolling, and stays hidden until that has ended.
  await panel.grid().evaluate(async (grid) => {
    grid.dispatchEvent(new KeyboardEvent('keydown', { key: 'End', bubbles: true }));
    await new Promise((resolve) => grid.addEventListener('scroll', resolve));
    document.querySelectorAll('[role=tab]')[1].click();
    await new Promise((resolve) => setTimeout(resolve, 300));
  });
  expect(await panel.frame.getByLabel('Filter').isVisible()).toBe(false);
  await panel.tab('Outbox').click();
  await panel.grid().press('Escape');
  await panel.row('n10000.').waitFor();

  await panel.frame.getByLabel('Filter').fill('-n7777.');
  await panel.button('Discard all shown').click();
  await panel.button('Really discard 9,999').click();
  await panel.frame.getByLabel('Filter').fill('');
  await panel.button('Waiting').click();
  await expect.poll(panel.rows).toMatchObject([{ Entry: 'n7777.', Why: 'Sending is paused.' }]);
  await panel.button('Resume sending').click();
  await expect.poll(() => world.server.outcomes()).toMatchObject([{ status: 'sent', lane: 'lane 6' }]);
});
