// @vitest-environment jsdom
import { connect, defineView } from 'tabpost';
import { createChatModule, RejectError } from 'tabpost/server';
import { startTestApp } from 'tabpost/testing';
import { httpTransport } from 'tabpost/worker';
import { afterEach, expect, test, vi } from 'vitest';

const chats = { general: ['ann', 'bob'] };
const early = connect({ account: 'ann', worker: () => new SharedWorker('worker.js') });
const shown = (chat) => () => chat.messages.map(({ body, state }) => `${body} (${state})`);
const stored = async () =>
  (await app.server.read((sql) => app.chat.history(sql, 'general'))).messages.map(({ body }) => body);

let app;
afterEach(async () => {
  await app.close();
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test('a client that was connected on import waits for the app', async () => {
  const handle = early.chat('general').send('early');
  app = await startTestApp({ chats });
  expect(await handle.settled).toBe('sent');
  expect(await stored()).toEqual(['early']);
});

test("offline, sends wait and another user's message is missed, and both arrive afterwards", async () => {
  app = await startTestApp({ chats });
  const client = app.connect('ann', { pendingDelayMs: 0 });
  const chat = client.chat('general');
  await chat.send('one').settled;
  app.goOffline();
  chat.send('three');
  await app.say('bob', 'general', 'two');
  await expect.poll(() => client.status).toMatchObject({ connection: 'offline', waiting: 1 });
  await expect.poll(shown(chat)).toEqual(['one (sent)', 'three (pending)']);
  expect(await stored()).toEqual(['one', 'two']);
  app.goOnline();
  await expect.poll(shown(chat)).toEqual(['one (sent)', 'two (sent)', 'three (sent)']);
});

test('a send whose reply is lost is on the server and unconfirmed, and ends up there once', async () => {
  app = await startTestApp({ chats });
  const client = app.connect('ann', { pendingDelayMs: 0 });
  const chat = client.chat('general');
  await expect.poll(() => chat.status).toBe('ready');
  const handle = chat.send('once');
  await app.loseNextReply();
  app.goOffline();
  expect(await stored()).toEqual(['once']);
  await expect.poll(() => client.status.connection).toBe('offline');
  await expect.poll(shown(chat)).toEqual(['once (pending)']);
  app.goOnline();
  expect(await handle.settled).toBe('sent');
  expect(await stored()).toEqual(['once']);
});

test('nothing of one app reaches the next, not even from a client that has only just connected', async () => {
  app = await startTestApp({ chats });
  app.goOffline();
  const old = app.connect('ann');
  old.chat('general').send('left behind');
  app = await startTestApp({ chats });
  expect(old.status.connection).toBe('closed');
  expect(localStorage).toHaveLength(0);
  await app.connect('ann').chat('general').send('fresh').settled;
  expect(await stored()).toEqual(['fresh']);
  expect(app.server.stats().sockets).toBe(1);
});

test("the app's own views and handlers run, and a refusal rejects with its reason", async () => {
  const total = defineView({
    name: 'total',
    version: 1,
    keyOf: ({ type }) => (type === 'add' ? 'all' : undefined),
    initial: () => 0,
    apply: (sum, { amount }) => sum + amount,
  });
  const add = { allow: () => true, run: (tx, operation) => tx.publish({ account: tx.account }, operation) };
  const checkBody = () => Promise.reject(new RejectError('rude', 'Be kind.'));
  app = await startTestApp({
    chats,
    views: [total],
    operations: { add },
    modules: [createChatModule({ checkBody })],
  });
  const client = app.connect('ann');
  const view = client.view(total, 'all');
  await expect.poll(() => view.status).toBe('ready');
  client.send('sums', { type: 'add', amount: 1 });
  await app.send('ann', 'sums', { type: 'add', amount: 10 });
  await expect.poll(() => [view.state, view.value]).toEqual([11, 11]);
  await expect(app.say('bob', 'general', 'no')).rejects.toMatchObject({ code: 'rude', message: 'Be kind.' });
});

test("jsdom's files are stored whole, and wait while offline", async () => {
  app = await startTestApp({ chats });
  app.goOffline();
  const handle = app
    .connect('ann')
    .chat('general')
    .send('look', { files: [new File(['bytes'], 'a.txt')] });
  await handle.saved;
  const otherTab = app.connect('ann');
  expect(await (await otherTab.outbox.file(handle.key, 0)).text()).toBe('bytes');
  app.goOnline();
  expect(await handle.settled).toBe('sent');
  await expect
    .poll(() => otherTab.chat('general').messages[0]?.files)
    .toMatchObject([{ name: 'a.txt', size: 5 }]);
});

test("the switches work on an app's own transport, where a lost reply leaves a doubt", async () => {
  const posts = [];
  vi.stubGlobal('fetch', async (...args) => {
    const request = new Request(...args);
    if (request.method === 'POST') posts.push(await request.text());
    return Response.json({});
  });
  app = await startTestApp({ transport: httpTransport({ url: '/api/comments' }) });
  void app.loseNextReply();
  expect(await app.connect('ann').send('comments', 'hello').settled).toBe('unknown');
  expect(posts).toEqual(['"hello"']);
});

test('it runs under fake timers, which then decide when a send becomes pending', async () => {
  vi.useFakeTimers();
  await expect(startTestApp()).rejects.toThrow('Leave setImmediate real');
  vi.useRealTimers().useFakeTimers({ toNotFake: ['setImmediate'] });
  app = await startTestApp({ chats });
  const chat = app.connect('ann').chat('general');
  expect(await chat.send('tick').settled).toBe('sent');
  app.goOffline();
  await chat.send('tock').saved;
  await vi.advanceTimersByTimeAsync(999);
  expect(chat.messages.at(-1).state).toBe('sending');
  await vi.advanceTimersByTimeAsync(1);
  expect(chat.messages.at(-1).state).toBe('pending');
});
