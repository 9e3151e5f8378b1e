import { expect, test } from 'vitest';
import { demoWorld } from '../support/demo.ts';

const FIVE = ['One', 'Two', 'Three', 'Four', 'Five'];
const PHOTO_FIRST = ['Look at this', 'Taken last night', 'What do you think?'];
const world = demoWorld();
let labs = 0;

/** By default someone new, in a chat with themselves, with the lab open. */
async function openLab(name = `tester${++labs}`, chat = `@${name}`) {
  const tab = await world.open(name, chat);
  await tab.click('Lab');
  const lab = tab.page.getByRole('complementary', { name: 'Lab' });
  const part = (title) => lab.getByRole('region', { name: title });
  const serverOrder = async () =>
    (await part("The server's order").locator('.text').allTextContents()).map((text) =>
      text.replace('[dusk.jpg] ', ''),
    );
  return { name, tab, part, serverOrder, control: (label) => lab.getByLabel(label, { exact: true }) };
}

/** Notes each state that a message is ever shown in. */
function recordStates(tab) {
  return tab.log.evaluateHandle((log) => {
    const states = new Set();
    new MutationObserver(() => {
      for (const row of log.querySelectorAll('[data-state]')) states.add(row.dataset.state);
    }).observe(log, { subtree: true, childList: true, attributes: true });
    return states;
  });
}

test('five quick messages wait in the outbox while offline, and then arrive in order', async () => {
  const { tab, part, serverOrder, control } = await openLab();
  await control('Offline').check();
  await tab.waitFor('Offline');
  await tab.click('Five quick messages');
  await tab.waitFor('5 waiting');
  await part('Outbox').getByText('One', { exact: true }).waitFor();
  expect(await serverOrder()).toEqual([]);

  await control('Offline').uncheck();
  await tab.shows(...FIVE);
  await expect.poll(serverOrder).toEqual(FIVE);
  await expect
    .poll(() =>
      part('Streams')
        .getByRole('row', { name: /^account/ })
        .textContent(),
    )
    .toMatch(/In sync55/);
});

test('with latency, the pending icon shows only once the 1 s delay is off', async () => {
  const { tab, control } = await openLab();
  await control('Added latency').fill('100');
  const states = await recordStates(tab);
  await tab.send('delayed');
  await tab.shows('delayed');
  expect(await states.evaluate((seen) => [...seen])).toEqual(['sending', 'sent']);
  await control('1 s icon delay').uncheck();
  await tab.send('at once');
  await tab.shows('delayed', 'at once');
  expect(await states.evaluate((seen) => [...seen])).toContain('pending');
});

test('two texts wait for the photo before them, and overtake it with keep order off', async () => {
  const { tab, serverOrder, control } = await openLab();
  await control('Added latency').fill('3000');
  await tab.click('4 MB photo and two texts');
  await tab.log.getByRole('progressbar').waitFor();
  await control('Added latency').fill('0');
  await tab.shows(...PHOTO_FIRST);

  await control('Keep order').uncheck();
  await control('Added latency').fill('1000');
  await tab.click('4 MB photo and two texts');
  await expect.poll(serverOrder).toHaveLength(5);
  await control('Added latency').fill('0');
  const expected = [...PHOTO_FIRST, ...PHOTO_FIRST.slice(1), PHOTO_FIRST[0]];
  await tab.shows(...expected);
  await expect.poll(serverOrder).toEqual(expected);
});

test('lost replies are retried unaided, and the server says that it already had them', async () => {
  const { tab, part, serverOrder, control } = await openLab();
  await control('Lost replies').fill('100');
  await tab.click('Five quick messages');
  await expect.poll(serverOrder).toEqual(FIVE);
  await control('Lost replies').fill('0');
  await tab.shows(...FIVE);
  await part("The server's order").getByText('already had it').first().waitFor();
  expect(await serverOrder()).toEqual(FIVE);
});

test('with automatic retry off and replies lost, messages are in doubt in every tab, and Retry doubles none', async () => {
  const { name, tab, part, serverOrder, control } = await openLab();
  await control('Automatic retry').uncheck();
  await control('Lost replies').fill('100');
  await tab.click('Five quick messages');
  await expect.poll(tab.rows).toEqual(FIVE.map((text) => `unknown: ${text}`));
  await part('Outbox').getByText('May have been sent', { exact: true }).first().waitFor();

  const other = await world.open(name, `@${name}`);
  await expect.poll(other.rows).toEqual(FIVE.map((text) => `unknown: ${text}`));

  await control('Lost replies').fill('0');
  for (const text of FIVE) await other.click(other.row(text).getByRole('button', { name: 'Retry' }));
  await tab.page.bringToFront();
  await tab.shows(...FIVE);
  await expect.poll(() => part("The server's order").getByText('already had it').count()).toBe(5);
  expect(await serverOrder()).toEqual(FIVE);
});

test('a lost reply shows the stream that it holds up, and ends with its own lab', async () => {
  const staying = await openLab('reader', '@writer');
  await staying.control('Added latency').fill('50');
  const { tab, control } = await openLab('reader', 'general');
  await control('Automatic retry').uncheck();
  await control('Lost replies').fill('100');
  const writer = await world.open('writer', '@reader', { direct: true });
  await writer.send('read');
  await staying.tab.page.bringToFront();
  await staying.part('Outbox').getByText('Its lost reply holds up the stream account.').waitFor();
  await staying
    .part('Streams')
    .getByRole('row', { name: /^account Held up/ })
    .waitFor();

  await writer.send('held up');
  await tab.page.close();
  await staying.tab.shows('read', 'held up');
});

test('every switch outlasts a reload, and closing the lab ends them', async () => {
  const { tab, serverOrder, control } = await openLab();
  await control('Offline').check();
  await control('Keep order').uncheck();
  await control('Lost replies').fill('5');
  await tab.send('waiting');
  await tab.waitFor('1 waiting');
  await tab.page.reload();
  await tab.waitFor('Offline · 1 waiting');
  expect(await control('Offline').isChecked()).toBe(true);
  expect(await control('Keep order').isChecked()).toBe(false);
  expect(await control('Lost replies').inputValue()).toBe('5');
  expect(await serverOrder()).toEqual([]);

  await tab.click('Close the lab');
  await tab.shows('waiting');
  await tab.click('Lab');
  expect(await control('Keep order').isChecked()).toBe(true);
  expect(await control('Lost replies').inputValue()).toBe('0');
});

test('offline, an upload is waiting, and Discard asks even after a double click or a held key', async () => {
  const { tab, part, control } = await openLab();
  await control('Offline').check();
  await tab.click('4 MB photo and two texts');
  const photo = part('Outbox').getByRole('listitem').filter({ hasText: 'Look at this' });
  await photo.getByText('Waiting', { exact: true }).waitFor();
  await tab.row('Look at this').getByText('Waiting · 4 MB').waitFor();

  const really = photo.getByRole('button', { name: 'Really discard' });
  await photo.getByRole('button', { name: 'Discard' }).dblclick();
  await really.waitFor();
  await really.blur();
  await photo.getByRole('button', { name: 'Discard' }).focus();
  for (const action of ['down', 'down', 'up']) await tab.page.keyboard[action]('Enter');
  await really.waitFor();

  await control('Added latency').fill('1000');
  await control('Offline').uncheck();
  await photo.getByText('Uploading', { exact: true }).waitFor();
  await control('Added latency').fill('0');
  await tab.shows(...PHOTO_FIRST);
});

test('a dropped update shows as a gap, which a difference closes', async () => {
  const { name, tab, part, control } = await openLab();
  const otherDevice = await world.open(name, `@${name}`, { direct: true });
  const events = part('Gaps and differences');
  await tab.page.bringToFront();
  await control('Dropped updates').fill('100');
  await otherDevice.send('dropped');
  await events.getByText('pts 1 never arrived').waitFor();
  await control('Dropped updates').fill('0');
  await otherDevice.send('delivered');
  await tab.shows('dropped', 'delivered');
  await events.getByText('Closed by a difference').waitFor();
  await events.getByText('pts 0 → 2').waitFor();
});

test('after a burst of 1,000 the DOM stays bounded, and a new device scrolls back to the first without a jump', async () => {
  const { name, tab } = await openLab();
  const burst = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => `Burst ${from + index}`);
  await tab.click('1,000 at once');
  await tab.shows(...burst(401, 1000));

  const fresh = await world.open(name, `@${name}`, { direct: true });
  await fresh.row('Burst 901').waitFor();
  const reading = await fresh.log.evaluateHandle((log) => {
    log.scrollTop = 300;
    // A user's scroll and its event come in one task, and a script's don't.
    log.dispatchEvent(new Event('scroll'));
    const row = log.querySelectorAll('[data-state]')[15];
    return { row, top: row.getBoundingClientRect().top };
  });
  await fresh.row('Burst 801').waitFor();
  await expect.poll(() => fresh.log.evaluate((log) => log.scrollTop)).toBeGreaterThan(800);
  expect(
    await reading.evaluate(({ row, top }) => Math.abs(row.getBoundingClientRect().top - top)),
  ).toBeLessThan(3);

  await expect
    .poll(async () => {
      await fresh.log.evaluate((log) => log.scrollTo(0, 0));
      return fresh.log.getByText('This is the beginning.').count();
    })
    .toBe(1);
  await fresh.shows(...burst(1, 600));
  await fresh.click('Go to the newest');
  await fresh.shows(...burst(401, 1000));
});
