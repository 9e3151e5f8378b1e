import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { cursorOf, inMemory, note, range, startApp } from './support/app.ts';
import { Client } from './support/client.ts';

async function listen(options) {
  const app = await startApp(inMemory(), options);
  const http = createServer().listen(0, '127.0.0.1');
  app.sync.attach(http);
  await once(http, 'listening');
  onTestFinished(() => void http.close());
  const host = `127.0.0.1:${http.address().port}`;
  const open = (socketOptions, path = '/sync?v=1') =>
    Client.overWebSocket(`ws://${host}${path}`, socketOptions);
  async function connect(account) {
    const client = await open();
    await client.hello(account);
    return client;
  }
  return { app, host, open, connect };
}

it('lets in its own origin, a proxied one and listed ones, and no other', async () => {
  const { host, open } = await listen({ origins: ['https://App.example/'] });
  await open({ origin: `http://${host}` });
  await open({ origin: 'https://app.example' });
  await open({ origin: 'https://chat.example', headers: { 'x-forwarded-host': 'Chat.example:443, inner' } });
  for (const origin of [
    'https://other.example',
    'http://127.0.0.1:1',
    'null',
    'https://app.example.other.example',
  ]) {
    await expect(open({ origin })).rejects.toThrow('403');
  }
  await expect(open({}, '/other')).rejects.toThrow('404');
});

it("hands authenticate the upgrade's cookies", async () => {
  const { open } = await listen({ authenticate: ({ request }) => request.headers.cookie });
  expect((await (await open({ headers: { cookie: 'ann' } })).hello('ann', { token: undefined })).t).toBe(
    'welcome',
  );
});

it('carries large frames in parts, both ways', async () => {
  const ann = await (await listen()).connect('ann');
  const text = '𝒳é'.repeat(100_000);
  expect((await ann.send(note(text))).result).toEqual({ text });
  expect(Math.max(...ann.messages.map(({ length }) => length))).toBeLessThanOrEqual(16_386);
});

it('sends parts as binary only to a client that asks for it, and whole frames always as text', async () => {
  const { open } = await listen();
  const text = '𝒳é'.repeat(20_000);
  for (const binary of [true, undefined]) {
    const client = await open();
    const kinds = new Set();
    client.socket.on('message', (data, isBinary) => kinds.add(`${String(data)[0]} ${isBinary}`));
    await client.hello('ann', { binary });
    expect((await client.send(note(text))).result).toEqual({ text });
    expect(kinds).toEqual(new Set(['{ false', `+ ${!!binary}`, `. ${!!binary}`]));
  }
});

it('closes only the socket that sends a bad frame, and says why', async () => {
  const { connect } = await listen();
  const bystander = await connect('bob');
  const cases = [
    ['invalid-frame', ['{"t":']],
    ['invalid-frame', [Buffer.from([0xff, 0])]],
    ['frame-too-deep', [`{"t":"signal","data":${'['.repeat(200_000)}${']'.repeat(200_000)}}`]],
    ['frame-too-large', [`"${'é'.repeat(2_200_000)}"`]],
    ['frame-too-large', Array(5).fill(`+${'x'.repeat(1_000_000)}`)],
  ];
  for (const [code, messages] of cases) {
    const client = await connect('ann');
    for (const message of messages) client.write(message);
    expect((await client.error()).code).toBe(code);
  }
  expect((await bystander.send(note('still fine'))).status).toBe('sent');
});

it('drops a slow reader, which then catches up by difference', async () => {
  const { app, connect } = await listen({ limits: { maxBufferedBytes: 1_000_000 } });
  const slow = await connect('ann');
  slow.socket.pause();
  let published = 0;
  while (app.sync.stats().sockets === 1 && published++ < 200)
    await app.publish({ account: 'ann' }, ['x'.repeat(400_000)]);
  expect(app.metrics).toContainEqual({ name: 'close', account: 'ann', code: 'slow-reader' });
  slow.socket.resume();
  await slow.until(() => slow.isClosed);
  const last = slow.updates('account').at(-1);
  const { updates } = await (await connect('ann')).difference('account', cursorOf(last));
  expect(updates[0].pts).toBe(last.pts + 1);
});

it('answers WebSocket pings, and cuts a socket that floods it with them', async () => {
  const { app, connect } = await listen();
  const eve = await connect('eve');
  eve.socket.ping();
  await once(eve.socket, 'pong');
  for (const _ of range(100)) eve.socket.pong();
  await eve.until(() => eve.isClosed);
  await expect.poll(() => app.sync.stats().sockets, { timeout: 5000 }).toBe(0);
});

it('forgets a socket that is cut', async () => {
  const { app, connect } = await listen();
  (await connect('ann')).close();
  await expect.poll(() => app.sync.stats().sockets, { timeout: 5000 }).toBe(0);
});
