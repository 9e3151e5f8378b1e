/** What the demo's tabs share: the chat list, drafts, unsent messages, announcements and streamed replies. */
import { expect, test } from 'vitest';
import { demoWorld } from '../support/demo.ts';

const world = demoWorld({ MAX_FILE_MB: '1' });

const notices = (tab) => tab.page.getByRole('list', { name: 'Notices' }).getByRole('listitem');
const chosenFiles = (tab) =>
  tab.page.getByRole('list', { name: 'Files to send' }).locator('bdi').allTextContents();
const tooBig = (tab) => tab.attach('big.zip', 'application/zip', Buffer.alloc(1_000_001));

/** Each row as `name, preview, marks`, leaving out the channel that every test's people share. */
const listOf = (tab) => () =>
  tab.page
    .getByRole('navigation')
    .getByRole('link')
    .evaluateAll((links) =>
      links
        .map((link) => [
          link.querySelector('bdi').textContent,
          link.querySelector('.preview').textContent,
          ...[...link.querySelectorAll('[role=img]')].map((mark) => mark.ariaLabel),
        ])
        .filter(([name]) => name !== 'general')
        .map((parts) => parts.join(', ')),
    );

test('offline, three tabs show one chat and one list, and any of them can cancel', async () => {
  const tabs = [];
  for (const chat of ['@new', '@new', '@other']) tabs.push(await world.open('trio', chat));
  const [first, second, third] = tabs;
  world.proxy.offline();
  await first.waitFor('Offline');
  await first.send('from the first');
  await third.send('elsewhere');
  await second.send('from the second', 'never mind');
  for (const tab of [first, second])
    await expect
      .poll(tab.rows)
      .toEqual(['from the first', 'from the second', 'never mind'].map((text) => `pending: ${text}`));
  await first.act('never mind', 'Cancel');

  for (const tab of tabs)
    await expect
      .poll(listOf(tab))
      .toEqual(['New, You:from the second, 2 waiting', 'Other, You:elsewhere, 1 waiting']);
  await first.comeBack(world.proxy);
  await second.shows('from the first', 'from the second');
  expect(await notices(first).count()).toBe(0);
});

test('a chat with a failed message stays listed and marked, and its preview moves on', async () => {
  const tab = await world.open('unlucky', '@stranger');
  await tooBig(tab);
  await tab.send('refused');
  await tab.click('Find a channel');
  await tab.click('random Join');
  await tab.button('Leave the channel').waitFor();
  await tooBig(tab);
  await tab.send('left behind');
  await tab.click('Leave the channel');
  await tab.page.reload();
  await expect
    .poll(listOf(tab))
    .toEqual(['random, You:left behind, 1 failed', 'Stranger, You:refused, 1 failed']);

  await tab.click(tab.chatLink('random'));
  await tab.button('Join').waitFor();
  await tab.click('Discard');
  await tab.click(tab.chatLink('Stranger'));
  await (await world.open('stranger', '@unlucky', { direct: true })).send('newer');
  await expect.poll(listOf(tab)).toEqual(['Stranger, newer, 1 failed']);
});

test('105 unread direct chats each show their message', async () => {
  const tab = await world.open('popular', 'general');
  for (let count = 1; count <= 105; count++) await world.post(`fan ${count}`, 'popular', [`hi ${count}`]);
  const fresh = await world.open('popular', 'general', { direct: true });
  const expected = Array.from({ length: 105 }, (_, index) => `Fan ${105 - index}, hi ${105 - index}1 unread`);

  for (const each of [tab, fresh]) {
    await each.page.bringToFront();
    await expect
      .poll(async () => {
        await each.page.getByRole('navigation').evaluate((list) => list.scrollTo(0, list.scrollHeight));
        return (await listOf(each)()).sort();
      })
      .toEqual(expected.sort());
    expect(await each.page.title()).toBe('(105) Popular · tabpost');
  }
});

test('a draft keeps its text, reply and file across chats, tabs and the last tab closing', async () => {
  const first = await world.open('drafter', '@asker');
  const asker = await world.open('asker', '@drafter', { direct: true });
  await asker.send('the question');
  await first.act('the question', 'Reply');
  await first.attach('notes.txt', 'text/plain', Buffer.from('kept'));
  await first.composer.pressSequentially('half a');
  await first.click(first.chatLink('general'));
  await first.chatLink(/Draft\s*:\s*half a/).waitFor();
  expect(await first.composer.inputValue()).toBe('');

  const second = await world.open('drafter', '@asker');
  await expect.poll(() => second.composer.inputValue()).toBe('half a');
  await second.composer.fill('half an answer');
  await first.chatLink('half an answer').waitFor();
  await Promise.all([first.page.close(), second.page.close()]);

  const third = await world.open('drafter', '@asker');
  await third.page.getByText('Replying to Asker').waitFor();
  expect(await chosenFiles(third)).toEqual(['notes.txt']);
  await third.composer.press('Enter');
  await asker.shows('the question', 'half an answer');
  await asker.row('half an answer').getByRole('button', { name: 'the question' }).waitFor();
  const download = (link) => fetch(link.href).then((response) => response.text());
  expect(await asker.log.getByRole('link').evaluate(download)).toBe('kept');
  expect([await third.composer.inputValue(), await chosenFiles(third)]).toEqual(['', []]);
});

test('signing out asks about what is unsent, and keeps or discards it', async () => {
  const [ann, bob] = await world.pair();
  const address = ann.page.url();
  const leaveOffline = async (text, choice) => {
    world.proxy.offline();
    await ann.waitFor('Offline');
    await ann.send(text);
    await ann.attach('a.txt', 'text/plain', Buffer.from('a'));
    await ann.composer.fill('a draft');
    await ann.click('Sign out');
    await ann.page
      .getByText('You have 1 unsent message, 1 draft, and 1 chosen file on this device.')
      .waitFor();
    await ann.page.keyboard.press('Escape');
    await ann.click('Sign out');
    await ann.click(choice);
    await ann.button('Sign in').waitFor();
    world.proxy.online();
    await ann.page.goto(address);
    await ann.waitFor('Online');
  };

  await leaveOffline('discarded', 'Discard and sign out');
  await ann.send('after that');
  for (const tab of [ann, bob]) await tab.shows('after that');
  expect(await bob.log.getByRole('link').count()).toBe(0);

  await leaveOffline('kept', 'Keep and sign out');
  await bob.shows('after that', 'kept');
  await expect.poll(() => ann.composer.inputValue()).toBe('a draft');
  expect(await chosenFiles(ann)).toEqual(['a.txt']);
});

test('a cancel that comes too late deletes the message, and says so', async () => {
  const [ann, bob] = await world.pair();
  await ann.click('Lab');
  await ann.page.getByLabel('Lost replies').fill('100');
  await ann.send('regret');
  await bob.shows('regret');
  await ann.act('regret', 'Cancel');
  await ann.click('Close the lab');
  await notices(ann).getByText('Too late to cancel').waitFor();
  for (const tab of [ann, bob]) await tab.shows();
});

test('a reply shows its quote when that is not loaded, and says so when it was deleted meanwhile', async () => {
  const ann = await world.open('quoter', '@quoted');
  const bob = await world.open('quoted', '@quoter', { direct: true });
  await bob.send('long ago', 'taken back');
  await ann.act('taken back', 'Reply');
  await bob.act('taken back', 'Delete');
  await ann.page.getByText('This message was deleted').waitFor();
  await ann.send('too slow');
  await bob.row('too slow').getByText('This message was deleted').waitFor();

  await ann.act('long ago', 'Reply');
  await world.post(
    'quoted',
    'quoter',
    Array.from({ length: 200 }, (_, index) => `filler ${index}`),
  );
  await ann.send('at last');
  const fresh = await world.open('quoter', '@quoted', { direct: true });
  await fresh.row('at last').getByText('long ago').waitFor();
  expect(await fresh.row('long ago').count()).toBe(0);
});

test('an edit of a message that another tab deletes meanwhile keeps its text, and says why', async () => {
  const tabs = [await world.open('fickle', '@fickle'), await world.open('fickle', '@fickle')];
  const [editor, deleter] = tabs;
  await editor.send('first thought');
  await editor.act('first thought', 'Edit');
  await deleter.shows('first thought');
  await deleter.act('first thought', 'Delete');
  await editor.shows();
  await editor.send('second thought');
  expect(await editor.page.getByRole('alert').textContent()).toBe('This message was deleted meanwhile.');
  expect(await editor.composer.inputValue()).toBe('second thought');
});

test('a message is announced in one tab, and in none while a tab shows its chat', async () => {
  const tabs = [];
  for (const chat of ['general', 'general', '@watched']) tabs.push(await world.open('listener', chat));
  const heard = [];
  for (const tab of tabs) {
    await tab.page.exposeFunction('hear', (text) => heard.push(text));
    await tab.page.getByRole('list', { name: 'Notices' }).evaluate((list) => {
      const added = (records) => records.flatMap(({ addedNodes }) => [...addedNodes]);
      new MutationObserver((records) => added(records).map((card) => hear(card.textContent))).observe(list, {
        childList: true,
      });
    });
  }
  await world.post('watched', 'listener', ['in sight']);
  await world.post('caller', 'listener', ['ring']);
  await expect.poll(() => heard).toContain('Callerring');
  await world.post('last', 'listener', ['bye']);
  await expect.poll(() => heard).toEqual(['Callerring', 'Lastbye']);

  const counts = await Promise.all(tabs.map((tab) => notices(tab).filter({ hasText: 'bye' }).count()));
  const told = tabs[counts.indexOf(1)];
  await told.click(notices(told).getByRole('link', { name: 'bye' }));
  await told.shows('bye');
});

test("the bot's reply grows in every tab and across a reload, and ends as stopped, broken or finished", async () => {
  const first = await world.open('curious', 'general');
  await first.click(first.page.getByRole('link', { name: 'Talk to the bot' }));
  const reply = (tab, progress) => tab.log.locator(`[data-progress=${progress}]`);
  const textOf = (tab, progress) => reply(tab, progress).locator('[data-text]').textContent();
  await first.send('something long, please');
  await reply(first, 'streaming').getByText('1. Open this chat').waitFor();
  const second = await world.open('curious', '@bot');
  await first.page.reload();
  for (const tab of [first, second])
    await reply(tab, 'streaming')
      .getByText(/^1\. Open this chat.*2\. Now reload/s)
      .waitFor();

  await second.click('Stop');
  await reply(first, 'stopped').getByText('Stopped.').waitFor();
  expect(await textOf(first, 'stopped')).toBe(await textOf(second, 'stopped'));
  expect(await textOf(first, 'stopped')).not.toContain('40.');

  await first.send('now break', 'hello');
  await reply(second, 'broken').getByText('This reply broke off.').waitFor();
  expect(await textOf(second, 'broken')).toBe(
    'Every reply ends, even one whose writer fails in the middle of a',
  );
  expect(await textOf(second, 'finished')).toMatch(/^I follow a script.*fail halfway\.$/s);
});
