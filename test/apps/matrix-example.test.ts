/** examples/matrix against the real Synapse. */
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { kill, printed, startExample } from '../package/example.ts';
import { enter, expectRows, expectStatus } from '../package/example-tabs.ts';
import { Browser } from '../support/browser.ts';
import { findSynapse, startSynapse } from './synapse.ts';

const program = findSynapse();
const numbered = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => `m${from + i}`);
const sent = (texts: string[]) => texts.map((text) => `${text}:sent`);

describe.skipIf(!program)('the Matrix example, against the real Synapse', () => {
  let synapse;
  let site;
  let url: string;
  let browser: Browser;
  let users = 0;
  let bob;
  let ann;
  let room: string;
  let errors: Error[];
  /** `syncs` and `replies` are how long each is held back, in ms. `Infinity` loses them. */
  let faults: { down?: boolean; syncs?: number; replies?: number };
  /** `METHOD url` of each request that Synapse has answered. */
  let answered: string[];

  const gateway = createServer((request, response) => {
    const { method, url, headers, socket } = request;
    if (faults.down) return socket.destroy();
    const upstream = forward(synapse.url + url, { method, headers, agent: false }, (reply) => {
      answered.push(`${method} ${url}`);
      const isSync = method === 'GET' && url.includes('/sync?');
      const delayMs = (method === 'PUT' ? faults.replies : isSync && faults.syncs) || 0;
      if (delayMs < Infinity)
        setTimeout(() => reply.pipe(response.writeHead(reply.statusCode, reply.headers)), delayMs);
      else if (!isSync) socket.destroy();
    });
    response.on('close', () => upstream.destroy());
    request.pipe(upstream).on('error', () => socket.destroy());
  });

  async function call(user, method: string, path: string, body?) {
    const headers = user ? { authorization: `Bearer ${user.access_token}` } : {};
    const response = await fetch(`${synapse.url}/_matrix/client/v3${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  const register = () =>
    call(undefined, 'POST', '/register', {
      username: `user${++users}`,
      password: 'secret',
      auth: { type: 'm.login.dummy' },
    });

  async function bobSays(texts: string[]) {
    let last;
    for (const body of texts)
      last = await call(bob, 'PUT', `/rooms/${room}/send/m.room.message/${crypto.randomUUID()}`, {
        msgtype: 'm.text',
        body,
      });
    return last.event_id;
  }

  async function timeline() {
    const { chunk } = await call(bob, 'GET', `/rooms/${room}/messages?dir=f&limit=200`);
    return chunk.flatMap(({ content }) => content.body ?? []);
  }

  async function openTab() {
    const tab = await browser.context.newPage();
    tab.on('pageerror', (error) => errors.push(error));
    await tab.goto(url);
    return tab;
  }

  async function signIn(tab) {
    await tab.getByLabel('User').fill(ann.user_id);
    await tab.getByLabel('Password').fill('secret');
    await tab.getByLabel('Room').fill(room);
    await tab.getByRole('button', { name: 'Sign in' }).click();
    await expectStatus(tab, 'online');
    return tab;
  }

  function goDown() {
    faults = { down: true };
    gateway.closeAllConnections();
  }

  beforeAll(async () => {
    synapse = await startSynapse(program, { rc_message: { per_second: 1000, burst_count: 1000 } });
    await once(gateway.listen(0, '127.0.0.1'), 'listening');
    site = startExample('matrix', { HOMESERVER: `http://127.0.0.1:${gateway.address().port}` });
    url = await printed(site, /http:\S+\//);
  });
  beforeEach(async () => {
    faults = {};
    answered = [];
    errors = [];
    [bob, ann, browser] = await Promise.all([register(), register(), Browser.launch()]);
    room = (await call(bob, 'POST', '/createRoom', { preset: 'public_chat' })).room_id;
  });
  afterEach(async () => {
    await browser.close();
    expect(errors).toEqual([]);
  });
  afterAll(async () => {
    gateway.closeAllConnections();
    gateway.close();
    await Promise.all([kill(site), synapse?.stop()]);
  });

  test('no message blinks out or shows twice in either tab, whether its reply or its update comes first', async () => {
    const tabs = [await signIn(await openTab()), await openTab()];
    for (const tab of tabs) {
      await expectStatus(tab, 'online');
      await tab.evaluate(() => {
        window.drawn = [];
        const note = () =>
          window.drawn.push([...document.querySelectorAll('li p')].map((row) => row.textContent));
        new MutationObserver(note).observe(document.querySelector('ol'), { childList: true, subtree: true });
      });
    }
    const texts = numbered(0, 20);
    for (const [index, text] of texts.entries()) {
      faults = index % 2 ? { syncs: 300 } : { replies: 300 };
      await enter(tabs[0], text);
      await expectRows(tabs, ...sent(texts.slice(0, index + 1)));
    }
    await bobSays(['end']);
    await expectRows(tabs, ...sent([...texts, 'end']));
    expect(await timeline()).toEqual([...texts, 'end']);
    for (const tab of tabs) {
      const frames = await tab.evaluate(() => window.drawn);
      expect(frames.length).toBeGreaterThanOrEqual(20);
      for (const [index, rows] of frames.entries()) {
        expect(rows).toEqual([...texts, 'end'].slice(0, rows.length));
        expect(rows.length).toBeGreaterThanOrEqual(frames[index - 1]?.length ?? 0);
      }
    }
  });

  test('a room opens on its newest page, pages back by tokens, and follows a redaction', async () => {
    const last = await bobSays(numbered(0, 130));
    const tab = await signIn(await openTab());
    await expectRows([tab], ...sent(numbered(80, 130)));
    const older = tab.getByRole('button', { name: 'Load older' });
    await older.click();
    await expectRows([tab], ...sent(numbered(30, 130)));
    await older.click();
    await expectRows([tab], ...sent(numbered(0, 130)));
    expect(answered.filter((request) => /^GET .*\/messages\?.*from=/.test(request))).toHaveLength(2);
    await call(bob, 'PUT', `/rooms/${room}/redact/${last}/1`, {});
    await expectRows([tab], ...sent(numbered(0, 129)));
  });

  test('the room opens offline, and after a long absence it has no hole and the waiting message goes out', async () => {
    await bobSays(['before']);
    const tab = await signIn(await openTab());
    await expectRows([tab], 'before:sent');
    goDown();
    await expectStatus(tab, 'offline');
    await enter(tab, 'waiting');
    await expectRows([tab], 'before:sent', 'waiting:pending');
    await browser.restart();
    const reopened = await openTab();
    await expectRows([reopened], 'before:sent', 'waiting:pending');

    await bobSays(numbered(0, 30));
    faults = {};
    await expectRows([reopened], ...sent([...numbered(10, 30), 'waiting']));
    await reopened.getByRole('button', { name: 'Load older' }).click();
    await expectRows([reopened], ...sent(['before', ...numbered(0, 30), 'waiting']));
  });

  /** Synapse has the message, and the browser has heard nothing of it. */
  async function loseReply(tab) {
    faults = { replies: Infinity, syncs: Infinity };
    await enter(tab, 'lost');
    await expect.poll(timeline).toEqual(['lost']);
    goDown();
    await expectStatus(tab, 'offline');
  }
  const puts = () => answered.filter((request) => request.startsWith('PUT')).length;

  test('a lost reply within one login is repeated, and lands once', async () => {
    const tab = await signIn(await openTab());
    await loseReply(tab);
    const before = puts();
    faults = { syncs: Infinity };
    await expectRows([tab], 'lost:sent');
    expect(puts()).toBeGreaterThan(before);
    expect(await timeline()).toEqual(['lost']);
  });

  test('a lost reply and then a new login leave the message in doubt, and it is not sent again', async () => {
    const tab = await signIn(await openTab());
    await loseReply(tab);
    await call(ann, 'POST', '/logout/all', {});
    faults = {};
    await signIn(tab);
    await expectRows([tab], 'lost:sent', 'lost:unknown');
    await tab.getByRole('button', { name: 'Discard' }).click();
    await enter(tab, 'next');
    await expectRows([tab], 'lost:sent', 'next:sent');
    expect(await timeline()).toEqual(['lost', 'next']);
  });
});
