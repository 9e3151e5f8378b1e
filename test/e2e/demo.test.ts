import { expect, onTestFinished, test } from 'vitest';
import { DemoTab, demoWorld, startDemo } from '../support/demo.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';

const world = demoWorld({ MAX_FILE_MB: '1' });

test('two people talk in general, and the links open another tab and another person', async () => {
  const ann = await world.open('ann', 'general');
  const follow = async (name) => {
    const opened = world.browser.context.waitForEvent('page');
    await ann.click(ann.page.getByRole('link', { name }));
    return new DemoTab(await opened);
  };
  await ann.send('hello');
  const [second, bob] = [await follow('Open another tab'), await follow('Open as Bob')];
  await bob.shows('hello');
  await bob.send('hi Ann');
  for (const tab of [ann, second, bob]) await tab.shows('hello', 'hi Ann');
  await ann.row('hello').getByRole('img', { name: 'Read' }).waitFor();

  await bob.log.focus();
  for (const key of ['ArrowUp', 'ArrowUp', 'Tab', 'Enter']) await bob.page.keyboard.press(key);
  await ann.row('hello').getByRole('button', { name: '👍 1' }).waitFor();
});

test('a name is one account whatever its case, spaces and Unicode form', async () => {
  const typed = await world.open(`  NGUYỄN   Ánh\u200f `.normalize('NFD'), '@مريم: 1%');
  await typed.send('xin chào');
  await typed.shows('xin chào');
  await (await world.open('مريم: 1%', '@nguyễn ánh')).shows('xin chào');
  await typed.page.goto(`${world.server.url}/?user=${'x'.repeat(41)}`);
  expect(await typed.page.getByRole('alert').textContent()).toBe('A name has 1 to 40 characters.');
});

test('the composer sends only what is meant, and text stays text', async () => {
  const [ann, bob] = await world.pair();
  await bob.send('go on');
  await ann.shows('go on');
  const cdp = await ann.page.context().newCDPSession(ann.page);
  await ann.composer.focus();
  await cdp.send('Input.imeSetComposition', { text: 'にほん', selectionStart: 3, selectionEnd: 3 });
  await cdp.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: 13 });
  await cdp.send('Input.insertText', { text: '日本' });
  await bob.page.getByText('is typing…').waitFor();
  expect(await ann.rows()).toEqual(['sent: go on']);
  await ann.composer.press('Enter');

  const tooLong = 'x'.repeat(10_001);
  await ann.send('   ', tooLong);
  expect(await ann.page.getByRole('alert').textContent()).toContain('10,000 characters');
  expect(await ann.composer.inputValue()).toBe(tooLong);

  const texts = ['<img src=x onerror=alert(1)> https://example.test/a.', 'مرحبا بالعالم!', 'two\nlines'];
  await ann.send(...texts);
  await bob.shows('go on', '日本', ...texts);
  expect(await bob.log.locator('img').count()).toBe(0);
  expect(await bob.log.getByRole('link').getAttribute('href')).toBe('https://example.test/a');
  expect(await bob.log.getByText(texts[1]).evaluate((text) => getComputedStyle(text).direction)).toBe('rtl');
});

test('a row shows the clock only while it is pending, and confirmation does not remount it', async () => {
  const [ann] = await world.pair();
  world.proxy.offline();
  await ann.page.evaluate(() => {
    window.seen = new Set();
    new MutationObserver(() => {
      const row = document.querySelector('[role=log] [data-state]');
      window.first ??= row;
      const clock = Boolean(row?.querySelector('[aria-label=Pending]'));
      if (row) window.seen.add(`${row.dataset.state}, clock ${clock}, same row ${row === window.first}`);
    }).observe(document.body, { subtree: true, childList: true, attributes: true });
  });
  await ann.send('slow');
  await ann.log.getByRole('img', { name: 'Pending' }).waitFor();
  await ann.comeBack(world.proxy);
  await ann.shows('slow');
  expect(await ann.page.evaluate(() => [...window.seen])).toEqual([
    'sending, clock false, same row true',
    'pending, clock true, same row true',
    'sent, clock false, same row true',
  ]);
});

test('edit, react, reply, cancel and delete work before confirmation, across an offline reload, and after', async () => {
  const [ann, bob] = await world.pair();
  await bob.send('from bob');
  await ann.shows('from bob');
  await ann.chatLink('from bob').waitFor();
  await ann.page.evaluate(() => navigator.serviceWorker.ready);
  world.proxy.offline();
  await ann.waitFor('Offline');

  await ann.send('tpyo', 'never mind');
  await ann.act('tpyo', 'Edit');
  await ann.send('typo');
  await ann.act('typo', 'Reply');
  await ann.send('answer');
  await ann.composer.fill('a draft');
  await ann.page.reload();
  await expect
    .poll(ann.rows)
    .toEqual(['sent: from bob', 'pending: typo', 'pending: never mind', 'pending: answer']);
  expect(await ann.composer.inputValue()).toBe('a draft');
  await ann.act('never mind', 'Cancel');
  await ann.row('never mind').waitFor({ state: 'detached' });
  await ann.act('typo', 'React with 👍');
  await ann.click(ann.chatLink('general'));
  await ann.click(ann.chatLink('Draft: a draft'));

  await ann.comeBack(world.proxy);
  await bob.shows('from bob', 'typo', 'answer');
  await bob.row('answer').getByRole('button', { name: /typo/ }).waitFor();
  await bob.click(bob.row('typo').getByRole('button', { name: '👍 1' }));
  await ann.row('typo').getByRole('button', { name: '👍 2', pressed: true }).waitFor();
  await ann.act('answer', 'Edit');
  await ann.send('better answer');
  await ann.act('typo', 'Delete');
  await bob.shows('from bob', 'better answer');
});

test('a channel can be created, joined and left, and counts what is unread', async () => {
  const [ann, bob] = await world.pair();
  await ann.click('Find a channel');
  await ann.page.getByRole('textbox', { name: 'Name' }).fill('#Book Club');
  await ann.page.keyboard.press('Enter');
  await ann.page.getByRole('heading', { name: 'book-club' }).waitFor();
  await ann.send('first');
  await ann.shows('first');

  await bob.click('Find a channel');
  await bob.click('book-club Join');
  await bob.shows('first');
  await ann.row('first').getByRole('img', { name: 'Read' }).waitFor();
  await bob.click(bob.chatLink('general'));
  await ann.send('second', 'third');
  await bob.click(bob.chatLink(/third\s*2\s*unread/));
  await bob.chatLink(/book-club.*unread/).waitFor({ state: 'detached' });

  await bob.click('Leave the channel');
  await bob.chatLink('book-club').waitFor({ state: 'detached' });
  await bob.page.goBack();
  await bob.button('Join').waitFor();
  await bob.shows();
});

test('a chosen file goes with the next message, and one that is refused shows why', async () => {
  const [ann, bob] = await world.pair();
  const picture = await ann.page.screenshot({ clip: { x: 0, y: 0, width: 30, height: 20 } });
  await ann.attach('ảnh.png', 'image/png', picture);
  await ann.send('with a picture');
  await ann.attach('big.zip', 'application/zip', Buffer.alloc(1_000_001));
  await ann.send('too big', 'plain');
  await bob.shows('with a picture', 'plain');
  for (const tab of [ann, bob]) {
    await tab.page.bringToFront();
    await expect.poll(() => tab.log.locator('img').evaluate((image) => image.naturalWidth)).toBe(30);
  }
  const link = new URL(
    await bob.log.getByRole('link', { name: 'ảnh.png' }).getAttribute('href'),
    world.server.url,
  );
  expect((await fetch(link)).status).toBe(401);

  await ann.row('too big').getByText('A file can be at most 1,000,000 bytes.').waitFor();
  await ann.click('Discard');
  await ann.shows('with a picture', 'plain');
});

test('signing out ends the session in every tab, and leaves no trace of the name', async () => {
  const tabs = [await world.open('leaver', 'general'), await world.open('leaver', 'general')];
  const traces = () =>
    tabs[0].page.evaluate(() =>
      [...Object.keys(localStorage), document.cookie].filter((each) => each.includes('leaver')),
    );
  await expect.poll(traces).toHaveLength(2);
  await tabs[0].click('Sign out');
  for (const tab of tabs) await tab.button('Sign in').waitFor();
  expect(await traces()).toEqual([]);
});

test.runIf(hasPostgres('the demo on PostgreSQL'))('DATABASE_URL moves the chat to PostgreSQL', async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const server = await startDemo({ DATABASE_URL: postgres.url });
  onTestFinished(() => server.stop());
  const ann = await DemoTab.open(world.browser.context, server.url, 'ann', 'general');
  await ann.attach('note.txt', 'text/plain', Buffer.from('kept'));
  await ann.send('on PostgreSQL');
  await ann.shows('on PostgreSQL');
  const download = (link) => fetch(link.href).then((response) => response.text());
  expect(await ann.log.getByRole('link').evaluate(download)).toBe('kept');
  expect(JSON.stringify(await postgres.query('SELECT message FROM tabpost_messages'))).toContain(
    'on PostgreSQL',
  );
});

test('a port that is taken or is no number gets a clear error', async () => {
  const taken = String(world.server.port);
  await expect(startDemo({ PORT: taken })).rejects.toThrow(`Port ${taken} is taken`);
  await expect(startDemo({ PORT: 'http' })).rejects.toThrow('PORT must be a whole number');
});
