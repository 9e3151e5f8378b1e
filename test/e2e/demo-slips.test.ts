/** The demo in the hands of someone who double-clicks, presses Back, has an odd name or stays up late. */
import { expect, test } from 'vitest';
import { demoWorld } from '../support/demo.ts';

const world = demoWorld();
const heading = (tab) => tab.page.getByRole('heading', { level: 1 }).textContent();

async function find(tab, what, typed, ...keys) {
  await tab.click(`Find a ${what}`);
  await tab.page.getByRole('textbox', { name: 'Name' }).fill(typed);
  return async () => {
    for (const key of [...keys, 'Enter']) await tab.page.keyboard.press(key);
    await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
  };
}

test('Back and a reload never undo a sign-out, and what was kept waits for its author', async () => {
  const [first, friend] = await world.pair();
  const address = first.page.url();
  await first.click(first.chatLink('general'));
  await first.page.goBack();
  await first.page.evaluate(() => navigator.serviceWorker.ready);
  world.proxy.offline();
  await first.waitFor('Offline');
  await first.send('kept');
  await first.click(first.chatLink('general'));
  await first.click('Sign out');
  await first.click('Keep and sign out');
  await first.button('Sign in').waitFor();
  world.proxy.online();

  await first.click(first.page.getByRole('link', { name: 'Chi' }));
  await first.waitFor('Online');
  for (const move of ['goBack', 'goBack', 'reload', 'goBack', 'goForward']) {
    await first.page[move]();
    await first.button('Sign in').waitFor();
  }
  await friend.send('anyone there?');
  await friend.shows('anyone there?');

  await first.page.goto(address);
  await friend.shows('anyone there?', 'kept');
});

test('a double click deletes, cancels or removes one thing', async () => {
  const [ann, bob] = await world.pair();
  const twice = async (button) => {
    await button.hover();
    // With the pause of a person, in which the page moves.
    await ann.page.mouse.down();
    await ann.page.mouse.up();
    await ann.page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
    await ann.page.mouse.down({ clickCount: 2 });
    await ann.page.mouse.up({ clickCount: 2 });
  };
  const twiceOn = async (text, name) => {
    await ann.row(text).hover();
    await twice(ann.row(text).getByRole('button', { name, exact: true }));
  };
  await ann.page.bringToFront();
  await ann.send('a 0', 'a 1', 'a 2');
  await ann.shows('a 0', 'a 1', 'a 2');
  await twiceOn('a 2', 'Delete');

  world.proxy.offline();
  await ann.waitFor('Offline');
  await ann.send('a 3', 'a 4');
  await twiceOn('a 4', 'Cancel');
  for (const name of ['1.txt', '2.txt']) await ann.attach(name, 'text/plain', Buffer.from(name));
  await twice(ann.button('Remove 1.txt'));
  await ann.button('Remove 2.txt').waitFor();

  await ann.comeBack(world.proxy);
  await ann.send('a 5');
  await bob.shows('a 0', 'a 1', 'a 3', 'a 5');
});

test('on a phone, what arrives while the list covers the chat is unread', async () => {
  const [ann, bob] = await world.pair();
  await ann.page.setViewportSize({ width: 390, height: 700 });
  await ann.click('Chats');
  await bob.send('one', 'two');
  await ann.chatLink(/two\s*2\s*unread/).waitFor();
  await bob.send('three');
  await ann.chatLink(/three\s*3\s*unread/).waitFor();
  expect(await bob.log.getByRole('img', { name: 'Read' }).count()).toBe(0);

  await ann.click('Close the list');
  await bob.row('three').getByRole('img', { name: 'Read' }).waitFor();
});

test('pictures that could not load while offline come with the connection', async () => {
  const [ann, bob] = await world.pair();
  await ann.click(ann.chatLink('general'));
  await bob.attach(
    'a.png',
    'image/png',
    await ann.page.screenshot({ clip: { x: 0, y: 0, width: 30, height: 20 } }),
  );
  await bob.send('look');
  await ann.page.route('**/files/*', (route) => route.abort());
  await ann.click(ann.chatLink('look'));
  await ann.shows('look');
  await ann.page.evaluate(() => navigator.serviceWorker.ready);
  world.proxy.offline();
  await ann.page.unrouteAll();
  await ann.page.reload();
  await ann.shows('look');
  await ann.log.locator('img').waitFor({ state: 'detached' });

  await ann.comeBack(world.proxy);
  await expect.poll(() => ann.log.locator('img').evaluate((image) => image.naturalWidth)).toBe(30);
});

test('the finder opens the chat that was meant', async () => {
  const [kim, atKim] = await Promise.all([world.open('kim', '@seeker'), world.open('@kim', '@seeker')]);
  const tab = await world.open('seeker', 'general');

  let choose = await find(tab, 'person', '@kim');
  await tab.button('@kim Open').waitFor();
  await choose();
  await tab.send('for @kim');
  await atKim.shows('for @kim');

  await (await find(tab, 'channel', '＃@Kim'))();
  await tab.button('Leave the channel').waitFor();
  await tab.page.reload();
  await tab.send('in the channel');
  await tab.shows('in the channel');

  choose = await find(tab, 'channel', 'rel', 'ArrowDown');
  await tab.button('releases Join').waitFor();
  await choose();
  expect(await heading(tab)).toBe('releases');
  await kim.shows();
  await atKim.shows('for @kim');
});

test('a link keeps its own brackets, and leaves those of the sentence', async () => {
  const tab = await world.open('linker', '@linker');
  const text =
    'https://a.test/Up_(film) (see https://a.test/b), “HTTPS://a.test/ü” https://a.test/c。 a@b.test';
  await tab.send(text);
  await tab.shows(text);
  const links = await tab.log.getByRole('link').evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toEqual(['Up_(film)', 'b', '%C3%BC', 'c'].map((path) => `https://a.test/${path}`));
});

test('at midnight, today becomes yesterday', async () => {
  const tab = await world.open('owl', '@owl');
  await tab.send('late');
  await tab.shows('late');
  await tab.log.getByText('Today').waitFor();
  const time = tab.chatLink('late').locator('time');
  expect(await time.textContent()).toContain(':');

  await tab.page.evaluate(() => {
    const midnight = new Date().setHours(24, 0, 0, 0);
    Date.now = () => midnight;
  });
  await tab.log.getByText('Yesterday').waitFor();
  await expect.poll(() => time.textContent()).not.toContain(':');
});
