import { expect } from 'vitest';
import { Client } from '../server/support/client.ts';
import { goOffline, goOnline, hiddenAndFront, openTab, seen, test, WORKERS } from '../support/real-tabs.ts';
import { numbered } from '../support/world.ts';

function follow(page) {
  return page.evaluate(() => {
    globalThis.list = app.chatList(client);
    globalThis.lengths = [];
    list.subscribe(() => lengths.push(list.chats.length));
  });
}

/** Each chat as `id last-text unread`, with any marks. */
const lines = () =>
  list.chats.map(({ id, lastMessage, unread, waiting, failed, member }) =>
    [
      id,
      lastMessage?.body.text,
      unread,
      waiting && `${waiting} waiting`,
      failed && `${failed} failed`,
      !member && 'out',
    ]
      .filter((part, index) => part || index === 2)
      .join(' '),
  );

async function expectServersList(world, tabs, count = Infinity) {
  const chats = (await world.server.listChats('ann')).slice(0, count);
  const expected = chats.map(({ id, name, lastMessage, unread }) => ({
    id,
    name,
    body: lastMessage?.body,
    unread,
  }));
  const read = () =>
    list.chats.map(({ id, name, lastMessage, unread }) => ({ id, name, body: lastMessage?.body, unread }));
  for (const tab of tabs) await seen(tab, read).toEqual(expected);
}

test.for(WORKERS)(
  "with %s, every tab has the server's list, and the outbox over it",
  async ([, query], { world }) => {
    const { server } = world;
    await server.join(['news', 'old'], 'ann');
    const ids = await server.post('news', 'bob', 4);
    const tabs = await hiddenAndFront(world, query);
    const [hidden, front] = tabs;
    for (const tab of tabs) await follow(tab);
    await seen(hidden, lines).toEqual(['news post 4 4', 'general 0', 'old 0']);

    const [latest] = await server.post('general', 'bob', [{ text: 'hi' }]);
    await server.edit('general', latest, { text: 'hello' });
    await server.delete('news', ids[3]);
    await server.delete('news', ids[2]);
    const phone = await Client.overWebSocket(server.socketUrl);
    await phone.hello('ann');
    await phone.send({ type: 'chat.read', chat: 'news', position: 1 });
    phone.close();
    await seen(hidden, lines).toEqual(['general hello 1', 'news post 2 1', 'old 0']);
    await server.leave('old', 'ann');
    await expectServersList(world, tabs);
    expect(Math.min(...(await hidden.evaluate(() => lengths.slice(lengths.indexOf(3)))))).toBe(2);

    await front.evaluate(() => client.chat('old').send({ text: 'late' }).settled);
    await goOffline(world, front);
    await hidden.evaluate(() => void chat.markRead());
    await front.evaluate(() => client.chat('direct:ann:cy').send({ text: 'new' }).saved);
    const offline = [
      'direct:ann:cy new 0 1 waiting out',
      'old late 0 1 failed out',
      'general hello 0',
      'news post 2 1',
    ];
    for (const tab of tabs) await seen(tab, lines).toEqual(offline);
    for (const tab of tabs) await tab.close();
    const reopened = await openTab(world, query, 'offline');
    await follow(reopened);
    await seen(reopened, lines).toEqual(offline);

    await server.post('news', 'bob', [{ text: 'missed' }]);
    await server.prune();
    await reopened.evaluate(() => client.outbox.discard(client.outbox.entries[0].key));
    await goOnline(world, reopened);
    await seen(reopened, lines).toEqual(['direct:ann:cy new 0', 'news missed 2', 'general hello 0']);
    await expectServersList(world, [reopened]);
  },
);

test('a long list comes in pages, and a chat from far down joins it whole', async ({ world }) => {
  const { server } = world;
  const others = numbered('user', 205);
  for (const other of others) await server.post(await server.openDirect('ann', other), other, 2);
  const tab = await openTab(world);
  await follow(tab);
  await expectServersList(world, [tab], 100);

  await server.post('direct:ann:user1', 'user1', [{ text: 'again' }]);
  await expectServersList(world, [tab], 101);
  await server.fail('no', { permanent: true });
  await tab.evaluate(() => client.chat('direct:ann:user2').send({ text: 'no' }).settled);
  await expect
    .poll(async () => (await tab.evaluate(lines)).slice(0, 2))
    .toEqual(['direct:ann:user2 no 2 1 failed', 'direct:ann:user1 again 3']);

  await tab.evaluate(async () => {
    await client.outbox.discard(client.outbox.entries[0].key);
    while (list.hasMore) await list.loadMore();
  });
  await expectServersList(world, [tab]);
});
