import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { confirmRule, Extension, press } from '../support/extension.ts';
import { queueOf, say } from '../support/extension-site.ts';
import { TcpProxy } from '../support/proxy.ts';
import { findSynapse, startSynapse } from './synapse.ts';

const program = findSynapse();

describe.skipIf(!program)('the ready rule, against the real Synapse', () => {
  let synapse;
  let proxy: TcpProxy;
  let extension: Extension;
  let page;
  let popup;
  /** The test's own login as the page's user, which reads the room. */
  let token: string;
  let room: string;
  let users = 0;
  let losesReplies: boolean;
  let isIdentified: boolean;
  /** Synapse's status for each send that reached it. */
  let sends: number[];

  const client = createServer((_, response) =>
    response
      .writeHead(200, { 'content-type': 'text/html' })
      .end(readFileSync(join(import.meta.dirname, 'matrix-client.html'))),
  );

  /** Can drop the reply to a send, once Synapse has given it. */
  const gateway = createServer((request, response) => {
    const { method, url, headers, socket } = request;
    const isLost = method === 'PUT' && losesReplies;
    const upstream = forward(synapse.url + url, { method, headers, agent: false }, (reply) => {
      if (method === 'PUT') sends.push(reply.statusCode);
      if (method === 'GET' && url.endsWith('/whoami') && reply.statusCode === 200) isIdentified = true;
      if (isLost) reply.resume().on('end', () => socket.destroy());
      else reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(upstream).on('error', () => socket.destroy());
  });

  async function call(method: string, path: string, body?) {
    const response = await fetch(`${synapse.url}/_matrix/client/v3${path}`, {
      method,
      headers: path === '/register' ? {} : { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  async function messages() {
    const { chunk } = await call('GET', `/rooms/${room}/messages?dir=f&limit=100`);
    return chunk.filter(({ type }) => type === 'm.room.message');
  }
  const timeline = async () => (await messages()).map(({ content }) => content.body);

  beforeAll(async () => {
    synapse = await startSynapse(program);
    await Promise.all([client, gateway].map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
    proxy = await TcpProxy.start(gateway.address().port);
  });

  afterAll(async () => {
    await proxy?.close();
    client.close();
    gateway.close();
    await synapse?.stop();
  });

  // A new user protects the site from the popup, and is offered the ready rule.
  beforeEach(async () => {
    const origin = `http://127.0.0.1:${client.address().port}`;
    const api = `http://localhost:${proxy.port}`;
    const user = `user${++users}`;
    const account = { username: user, password: 'test', auth: { type: 'm.login.dummy' } };
    token = (await call('POST', '/register', account)).access_token;
    room = (await call('POST', '/createRoom', {})).room_id;
    proxy.online();
    losesReplies = false;
    sends = [];

    extension = await Extension.launch();
    popup = await extension.switchOn(origin);

    page = await extension.context.newPage();
    await page.goto(`${origin}/?${new URLSearchParams({ api, user, room })}`);
    await page.evaluate(() => logIn());
    await say(page, 'First');
    await page.getByRole('listitem').waitFor();
    await popup.getByText('This looks like Matrix').waitFor();
    await popup.getByText('while the server remembers it').waitFor();
    await extension.allow(api);
    isIdentified = false;
    await confirmRule(popup);
    // A real client syncs all the time, which shows the extension whose token to ask about.
    await expect.poll(() => page.evaluate(() => sync()).then(() => isIdentified)).toBe(true);
    sends = [];
  });

  afterEach(() => extension?.close());

  test('messages typed in an outage arrive once each and in order, after their tab has closed', async () => {
    const texts = ['One', 'Two, 離線', 'ok', 'ok'];
    proxy.offline();
    await say(page, ...texts);
    await expect.poll(async () => (await queueOf(popup)).length).toBe(texts.length);
    await page.close();
    expect(await timeline()).toEqual(['First']);
    proxy.online();

    await popup.getByRole('region', { name: 'Delivered while you were away' }).waitFor();
    await expect.poll(() => queueOf(popup)).toEqual([]);
    expect(await timeline()).toEqual(['First', ...texts]);
  });

  test('a lost reply is retried unaided, and makes one event', async () => {
    losesReplies = true;
    await say(page, 'Reply lost');
    await expect.poll(() => sends.slice(0, 2)).toEqual([200, 200]);
    await expect.poll(() => queueOf(popup)).toEqual(['Reply lost: Waiting']);
    losesReplies = false;

    await expect.poll(() => page.getByRole('listitem').count()).toBe(2);
    await expect.poll(() => queueOf(popup)).toEqual([]);
    expect(await timeline()).toEqual(['First', 'Reply lost']);
    const ids = (await messages()).map(({ event_id }) => event_id);
    expect(await page.getByRole('listitem').allTextContents()).toEqual(ids);
  });

  test('after a new login, a message whose reply was lost is sent again only when the user says so', async () => {
    losesReplies = true;
    await say(page, 'In doubt');
    await expect.poll(() => sends).toContain(200);
    await page.evaluate(() => logOut().then(logIn));
    losesReplies = false;

    await expect.poll(() => queueOf(popup)).toEqual(['In doubt: May have been sent']);
    expect(await timeline()).toEqual(['First', 'In doubt']);

    // The question was needed: from the new device, the same transaction id makes a second event.
    await press(popup, 'Send again');
    await expect.poll(() => queueOf(popup)).toEqual([]);
    expect(await timeline()).toEqual(['First', 'In doubt', 'In doubt']);
  });
});
