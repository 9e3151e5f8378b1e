/** Jest's sandbox has its own globals, and few of Node's. */
const { startTestApp } = require('tabpost/testing');
const { chatList, chatListView, draftOf } = require('tabpost/chat');

test('a draft with a file and a large text in any script is sent, under fake timers', async () => {
  jest.useFakeTimers({ doNotFake: ['setImmediate', 'queueMicrotask', 'nextTick'] });
  const app = await startTestApp({ chats: { general: ['ann'] }, views: [chatListView] });
  const client = app.connect('ann');
  const draft = draftOf(client, 'general');
  const body = { text: 'привет 👋'.repeat(10_000), tags: ['a'] };
  draft.addFiles([new File(['bytes'], 'a.txt')]);
  expect(await draft.send(body).settled).toBe('sent');

  const { messages } = await client.query('chat.history', { chat: 'general' });
  expect(messages[0].body).toStrictEqual(body);
  expect(messages[0].files).toMatchObject([{ name: 'a.txt', size: 5 }]);
  const list = chatList(app.connect('ann'));
  await new Promise((resolve) => list.subscribe(() => list.chats.length > 0 && resolve()));
  await app.close();
});
