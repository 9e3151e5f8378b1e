import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { byExtension, say } from '../support/extension-site.ts';

const world = shareExtension();

/** Sends each kind of body by fetch and by XHR, and reports all that the page can see of each answer. */
async function sendEveryKind(url: string) {
  const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const form = new FormData();
  form.set('text', 'línea 1\nline 2');
  form.set('file', new File([bytes], 'naïve "name".bin'));
  const bodies = [
    ['{ "text" : "سلام 👋",\r\n"n":1.0 }', 'application/json'],
    ['\ufeffplain, with half a pair \ud83d and a \0'],
    ['x'.repeat(1_200_000)],
    [new URLSearchParams({ text: 'a&b=c ü' })],
    [form],
    [new Blob([bytes], { type: 'application/x-thing' })],
    [bytes],
    [undefined],
  ];
  const seen = [];
  for (const [index, [body, type]] of bodies.entries()) {
    const init = { method: 'POST', body, headers: { 'x-app': '1', ...(type && { 'content-type': type }) } };
    const response = await (index % 2 ? fetch(new Request(url, init)) : fetch(url, init));
    const { status, statusText, ok, headers } = response;
    const where = response.clone().url === new URL(url, location.href).href;
    seen.push([
      response instanceof Response,
      status,
      statusText,
      ok,
      response.type,
      where,
      headers.get('x-answer'),
      await response.text(),
    ]);

    const xhr = new XMLHttpRequest();
    const events = [];
    xhr.open('POST', url);
    xhr.responseType = ['', 'json', 'arraybuffer', 'blob'][index % 4];
    for (const [name, value] of Object.entries(init.headers)) xhr.setRequestHeader(name, value);
    for (const name of ['readystatechange', 'loadstart', 'load', 'error', 'loadend']) {
      xhr.addEventListener(name, () => events.push(`${name} ${xhr.readyState}`));
    }
    await new Promise((resolve) => {
      xhr.onloadend = resolve;
      xhr.send(body);
    });
    seen.push([
      events,
      xhr.status,
      xhr.getResponseHeader('X-Answer'),
      xhr.response.size ?? xhr.response.byteLength ?? xhr.response,
    ]);
  }
  return seen;
}

test('every kind of body reaches the server, and every answer the page, as it does without a rule', async () => {
  const api = await world.site('localhost');
  // Only the extension can add a header to a request for another origin, so it makes those itself.
  const keyed = {
    name: 'Keyed',
    url: `${api.origin}/raw/keyed`,
    addIdHeader: 'X-Id',
    dedupWindowSeconds: 60,
  };
  const site = await world.protectedSite(() => [api.rawRule(), api.rawRule(keyed)]);
  for (const name of ['allow-origin', 'allow-headers', 'expose-headers'])
    api.headers[`access-control-${name}`] = '*';
  api.answer = () => ({ status: 201, headers: { 'x-answer': 'yes' }, body: { text: 'grüß' } });
  const page = await site.open(world.extension.context);
  const onWire = () =>
    api.received.splice(0).map((request) => {
      const type = request.headers['content-type'];
      const boundary = type?.split('boundary=')[1] ?? '\0none';
      const [head, body] = [type, request.body.toString('latin1')].map((text) =>
        text?.replaceAll(boundary, ''),
      );
      return { captured: byExtension(request), head, app: request.headers['x-app'], body };
    });

  const native = await page.evaluate(sendEveryKind, `${api.origin}/raw/other`);
  const nativeWire = onWire();
  expect(nativeWire.map(({ captured }) => captured)).toEqual(Array(16).fill(false));
  expect(await page.evaluate(sendEveryKind, `${api.origin}/raw/send`)).toEqual(native);
  expect(onWire()).toEqual(nativeWire);
  expect(await page.evaluate(sendEveryKind, keyed.url)).toEqual(native);
  expect(onWire()).toEqual(nativeWire.map((request) => ({ ...request, captured: true })));
});

test('outside the rules, instanceof, subclasses, constants, streams, aborts and binary frames are untouched', async () => {
  const site = await world.protectedSite((site) => [
    site.rawRule(),
    { name: 'Socket', kind: 'socket', url: `${site.origin.replace('http', 'ws')}/ws`, text: 'body.text' },
  ]);
  new WebSocketServer({ server: site.server }).on('connection', (socket) => {
    socket.on('message', (data) => {
      socket.send(data);
      socket.close();
    });
  });
  const page = await site.open(world.extension.context);
  const seen = await page.evaluate(async () => {
    class Socket extends WebSocket {}
    class Xhr extends XMLHttpRequest {}
    const socket = Object.assign(new Socket('/ws'), { binaryType: 'arraybuffer' });
    socket.onopen = () => socket.send(Uint8Array.of(0, 255));
    const { data } = await new Promise((resolve) => socket.addEventListener('message', resolve));
    const sync = new Xhr();
    sync.open('POST', '/raw/send', false);
    sync.send('sync');
    const controller = new AbortController();
    const aborted = fetch('/blank', { signal: controller.signal }).catch((error) => error.name);
    controller.abort();
    const request = new Request('/raw/other', { method: 'POST', body: 'request' });
    const reader = (await fetch(request)).body.getReader();
    return {
      kinds: [socket instanceof Socket, socket instanceof WebSocket, sync instanceof XMLHttpRequest],
      constants: [Socket.OPEN, Xhr.DONE, fetch.name, fetch.length, `${fetch}`.includes('[native code]')],
      frame: [...new Uint8Array(data)],
      sync: sync.responseText,
      aborted: await aborted,
      streamed: [request.bodyUsed, new TextDecoder().decode((await reader.read()).value)],
      misuse: await fetch('http://', { method: 'POST' }).catch((error) => error.name),
    };
  });
  expect(seen).toEqual({
    kinds: [true, true, true],
    constants: [1, 4, 'fetch', 1, true],
    frame: [0, 255],
    sync: '{"n":1}',
    aborted: 'AbortError',
    streamed: [true, '{"n":2}'],
    misuse: 'TypeError',
  });
  expect(site.received.map(byExtension)).toEqual([false, false]);
});

test("an abort or the app's own retry makes no second copy, by fetch, by XHR or after delivery", async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(world.extension.context);
  site.down();
  const failures = await page.evaluate(async () => {
    globalThis.send = (text, signal) => {
      const body = new FormData();
      body.set('text', text);
      return fetch('/raw/send', { method: 'POST', body, signal }).then(
        (response) => response.text(),
        (error) => error.name,
      );
    };
    const byXhr = () =>
      new Promise((resolve) => {
        const xhr = Object.assign(new XMLHttpRequest(), { timeout: 30, ontimeout: () => resolve('timeout') });
        xhr.open('POST', '/raw/send');
        xhr.send('{"text":"xhr"}');
      });
    const impatient = () => send('fetch', AbortSignal.timeout(30));
    return [await impatient(), await impatient(), await byXhr(), await byXhr()];
  });
  expect(failures).toEqual(['TimeoutError', 'TimeoutError', 'timeout', 'timeout']);
  const popup = await world.expectQueue(site, 'fetch: Waiting', 'xhr: Waiting');

  site.up();
  await popup.getByRole('region', { name: 'Delivered while you were away' }).getByText('xhr').waitFor();
  expect(await page.evaluate(() => send('fetch'))).toBe('{"n":1}');
  expect(site.received).toHaveLength(2);
  // That retry had its answer, so the same text again is a new message.
  expect(await page.evaluate(() => send('fetch'))).toBe('{"n":3}');
});

test('"ok" typed twice is two messages, even in an app that repeats a slow call without aborting it', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(world.extension.context);
  await page.evaluate(() => {
    globalThis.calls = [];
    document.forms[0].addEventListener('submit', ({ target }) => {
      const body = JSON.stringify({ text: target.text.value });
      const send = () =>
        calls.push(fetch('/raw/send', { method: 'POST', body }).then((response) => response.status));
      target.reset();
      send();
      setTimeout(send, 1500);
    });
  });
  site.down();
  await say(page, 'ok', 'ok');
  await expect.poll(() => page.evaluate(() => calls.length)).toBe(4);
  await world.expectQueue(site, 'ok: Waiting', 'ok: Waiting');
  site.up();
  expect(await page.evaluate(() => Promise.all(calls))).toEqual([200, 200, 200, 200]);
  expect(site.received).toHaveLength(2);
});

test('a site is set up from the popup by keyboard: one message, a proposal with its id, and no claim of dedup', async () => {
  const { extension } = world;
  const [site, api] = [await world.site(), await world.site('localhost')];
  api.headers = { 'access-control-allow-origin': '*' };
  const page = await site.open(extension.context);
  await page.evaluate((origin) => {
    document.forms[0].addEventListener('submit', ({ target }) => {
      const send = (path, body) => fetch(origin + path, { method: 'POST', body: JSON.stringify(body) });
      send('/raw/metrics', { event: 'submit' });
      send('/raw/session', { message: target.text.value, password: 'hunter2' });
      send('/raw/rooms/42/say', { words: target.text.value, client_msg_id: crypto.randomUUID() });
    });
  }, api.origin);
  await extension.allow(site.origin);
  const popup = await extension.popup(site.origin);
  await press(popup, 'Protect this site');
  await popup.getByText('Now send one message').waitFor();
  // The page was open first, and gets its scripts a moment later.
  await page.waitForFunction(
    () => !document.dispatchEvent(new Event('tabpost:roll-call', { cancelable: true })),
  );

  await expect
    .poll(() =>
      say(page, 'hello')
        .then(() => sleep(100))
        .then(() => popup.locator('blockquote').count()),
    )
    .toBe(1);
  const card = await popup.locator('.card:has(blockquote)').innerText();
  for (const shown of ['hello', 'POST /raw/rooms/:lane/say', 'a new id for each message', 'another address'])
    expect(card).toContain(shown);
  await extension.allow(api.origin);
  await press(popup, 'Protect these messages');
  await popup.getByRole('heading', { name: 'Waits out an outage, and asks before resending' }).waitFor();
  const { origins } = await popup.evaluate(() => chrome.permissions.getAll());
  expect(origins.sort()).toEqual(['*://127.0.0.1/*', '*://localhost/*']);

  api.down();
  await say(page, 'kept');
  await world.expectQueue(site, 'kept: Waiting');
  await extension.context.grantPermissions(['clipboard-read', 'clipboard-write']);
  await popup.bringToFront();
  await press(popup, 'Copy text');
  await page.bringToFront();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe('kept');
  await page.close();
  api.up();
  await expect
    .poll(() => api.received.filter(byExtension).map(({ headers }) => headers.origin))
    .toEqual([site.origin]);
});

test("set-up goes on though the browser's permission prompt closes the popup at once", async () => {
  const { extension } = world;
  const site = await world.site();
  await extension.allow(site.origin);
  const popup = await extension.popup(site.origin);
  await popup.getByRole('button', { name: 'Protect this site' }).evaluate((button) => {
    button.click();
    // A closed page gets no more answers, and closing this one would be too slow to show that.
    IDBDatabase.prototype.transaction = () => {
      throw new Error('The popup is closed.');
    };
    chrome.runtime.sendMessage = () => new Promise(() => {});
  });
  await popup.close();
  await (await extension.popup(site.origin)).getByText('Now send one message').waitFor({ timeout: 10_000 });
});

test('the options page names the field at fault, keeps the old rules meanwhile, and exports what it saved', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const options = await world.extension.options();
  const exported = async () => {
    const [download] = await Promise.all([options.waitForEvent('download'), press(options, 'Export')]);
    return JSON.parse(Buffer.concat(await (await download.createReadStream()).toArray())).sites;
  };
  await press(options, 'Edit rules');
  const editor = options.getByRole('textbox', { name: 'Rules as JSON' });
  await editor.fill(JSON.stringify([site.rawRule({ dedupWindowSeconds: 60 })]));
  await press(options, 'Save');
  expect(await options.getByRole('alert').innerText()).toMatch(/^rules\[0\]\.dedupWindowSeconds: needs "id"/);
  expect(await exported()).toEqual([{ origin: site.origin, rules: [site.rawRule()] }]);

  const mended = site.rawRule({ dedupWindowSeconds: 60, id: 'body.id' });
  await editor.fill(JSON.stringify([mended]));
  await press(options, 'Save');
  await options.getByText('while the server remembers it').waitFor();
  expect(await exported()).toEqual([{ origin: site.origin, rules: [mended] }]);
});
