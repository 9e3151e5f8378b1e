import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Browser } from '../support/browser.ts';
import { CHUNK_BYTES, MAX_FILE_BYTES, startBareApp } from '../support/demo-bare.ts';
import { CHAT } from '../support/demo-bare-page.ts';

const DAY_MS = 86_400_000;
let app;
let browser;

beforeAll(async () => {
  [app, browser] = await Promise.all([startBareApp(), Browser.launch()]);
});
afterEach(async () => {
  app.intercept = () => false;
  for (const tab of browser.context.pages().slice(1)) await tab.close();
});
afterAll(() => Promise.all([browser.close(), app.close()]));

const open = (account) => app.open(browser.context, account);
const bodies = (account) => async () => (await app.stored(account)).map(({ body }) => body);
const idOf = (request) => request.url.split('/')[2];
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const uploadsOnDisk = () => readdirSync(app.directory).filter((name) => !name.includes('.'));
const stateOf = (tab, body) => () =>
  tab.evaluate((body) => chat.messages.find((each) => each.body === body)?.state, body);

/** Sends random bytes, and returns their hash once they are saved. */
function sendFile(tab, body, size, { name = 'photo.jpg', type = 'image/jpeg' } = {}) {
  return tab.evaluate(
    async ({ body, size, name, type }) => {
      const bytes = new Uint8Array(size);
      for (let at = 0; at < size; at += 65_536) crypto.getRandomValues(bytes.subarray(at, at + 65_536));
      await chat.send(body, { files: [new File([bytes], name, { type })] }).saved;
      return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)).toHex();
    },
    { body, size, name, type },
  );
}

/** Holds the first request that matches. `arrived` resolves to it, and `release` lets it go on. */
function hold(matches) {
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const earlier = app.intercept;
  let taken = false;
  app.intercept = async (request, response) => {
    if (taken || !matches(request)) return earlier(request, response);
    taken = true;
    arrived.resolve(request);
    await released.promise;
    return request.destroyed;
  };
  return { arrived: arrived.promise, release: released.resolve };
}

const chunkAt = (offset) => Math.floor(offset / CHUNK_BYTES);
const chunk = (index) => (request) => chunkAt(request.headers['upload-offset']) === index;

/** Makes every unclaimed upload a day older. */
async function aDayPasses(work) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + DAY_MS + 1000, shouldAdvanceTime: true });
  try {
    return await work();
  } finally {
    vi.useRealTimers();
  }
}

describe('order', () => {
  test('a 4 MB photo and two texts arrive in that order, while a later file uploads at once', async () => {
    const tab = await open('order');
    const held = hold(chunk(2));
    const hash = await sendFile(tab, 'photo', 4_000_000);
    await tab.evaluate(() => Promise.all(['one', 'two'].map((text) => chat.send(text).saved)));
    await sendFile(tab, 'empty file', 0, { name: 'empty', type: '' });
    await held.arrived;
    await tab.waitForFunction(() => chat.messages.at(-1).files[0].media);
    expect(await tab.evaluate(() => chat.messages.at(-4).files[0].loaded)).toBeGreaterThanOrEqual(
      2 * CHUNK_BYTES,
    );
    expect(await bodies('order')()).toEqual([]);

    held.release();
    await expect.poll(bodies('order')).toEqual(['photo', 'one', 'two', 'empty file']);
    const [{ files }] = await app.stored('order');
    expect(sha256(readFileSync(join(app.directory, files[0].media)))).toBe(hash);
  });

  test('a failed upload keeps its place until its turn, and then the lane goes on', async () => {
    const tab = await open('failing');
    const held = hold(chunk(0));
    await sendFile(tab, 'slow', CHUNK_BYTES + 1);
    await sendFile(tab, 'huge', MAX_FILE_BYTES + 1);
    await tab.evaluate(() => chat.send('after').saved);
    await tab.waitForFunction(() => client.outbox.entries.some((entry) => entry.uploadError));
    expect(await stateOf(tab, 'huge')()).not.toBe('failed');

    held.release();
    await expect.poll(bodies('failing')).toEqual(['slow', 'after']);
    expect(await tab.evaluate(() => chat.messages.find(({ state }) => state === 'failed').error)).toEqual({
      code: 'file-too-large',
      message: 'A file can be at most 10,000,000 bytes.',
    });
  });
});

describe('resuming', () => {
  test('an upload goes on from where it was after a cut, a reload, a killed worker and a browser restart', async () => {
    let tab = await open('resumer');
    const before = uploadsOnDisk().length;
    const offsets = [];
    app.intercept = ({ method, headers }) =>
      void (method === 'PATCH' && offsets.push(Number(headers['upload-offset'])));
    const interruptions = [
      (request) => request.socket.destroy(),
      () => tab.reload(),
      async () => expect(await browser.killSharedWorkers()).toBe(1),
      async () => {
        await browser.restart();
        tab = await open('resumer');
      },
    ].map((interrupt, index) => ({ interrupt, held: hold(chunk(index + 1)) }));

    const hash = await sendFile(tab, 'long haul', 6 * CHUNK_BYTES);
    for (const { interrupt, held } of interruptions) {
      const request = await held.arrived;
      await interrupt(request);
      request.socket.destroy();
    }
    await expect.poll(bodies('resumer')).toEqual(['long haul']);
    // The browser may repeat a cut request and get part of it through, so a resume can start inside a chunk.
    expect(offsets).toEqual(offsets.toSorted((a, b) => a - b));
    expect([...new Set(offsets.map(chunkAt))]).toEqual([0, 1, 2, 3, 4, 5]);
    expect(offsets.filter((offset) => offset === 0)).toHaveLength(1);
    expect(uploadsOnDisk()).toHaveLength(before + 1);
    const [{ files }] = await app.stored('resumer');
    expect(sha256(readFileSync(join(app.directory, files[0].media)))).toBe(hash);
  });

  test('a refused token is refreshed, and neither that nor a 503 starts the upload over', async () => {
    const tab = await open('expiring');
    const requests = [];
    app.intercept = (request, response) => {
      const count = requests.push(`${request.method} ${request.headers['upload-offset'] ?? ''}`.trim());
      if (count === 3) app.tokens.clear();
      return count === 4 && Boolean(response.writeHead(503).end());
    };
    await sendFile(tab, 'patient', CHUNK_BYTES + 10);
    await expect.poll(bodies('expiring')).toEqual(['patient']);
    expect(requests).toEqual(['POST', 'PATCH 0', 'PATCH 1000000', 'HEAD', 'HEAD', 'PATCH 1000000']);
  });

  test('a request that goes silent is given up, and the upload resumes', async () => {
    await expect.poll(() => browser.sharedWorkers()).toEqual([]);
    app.stallMs = 700;
    onTestFinished(() => {
      app.stallMs = 30_000;
    });
    const tab = await open('stalled');
    const held = hold(chunk(1));
    await sendFile(tab, 'through', 2 * CHUNK_BYTES);
    const silent = await held.arrived;
    await expect.poll(bodies('stalled')).toEqual(['through']);
    expect((await app.stored('stalled'))[0].files[0].media).toBe(idOf(silent));
  });

  test('media that expired while its send waited is uploaded again, as is one that expired half done', async () => {
    const tab = await open('late');
    const held = hold(chunk(1));
    await sendFile(tab, 'half done', 2 * CHUNK_BYTES);
    await sendFile(tab, 'complete', 1000);
    const expired = [idOf(await held.arrived)];
    expired.push(await (await tab.waitForFunction(() => chat.messages.at(-1).files[0].media)).jsonValue());
    await aDayPasses(() => app.fileServer.prune());
    expect(uploadsOnDisk().filter((id) => expired.includes(id))).toEqual([]);

    held.release();
    await expect.poll(bodies('late')).toEqual(['half done', 'complete']);
    await aDayPasses(() => app.fileServer.prune());
    for (const { files } of await app.stored('late')) {
      expect(statSync(join(app.directory, files[0].media)).size).toBe(files[0].size);
    }
  });
});

test('a small file takes one request, and two where the server takes no file with the creation', async () => {
  const tab = await open('small');
  const methods = [];
  let isOld = false;
  app.intercept = (request) => {
    if (!request.url.startsWith('/files')) return false;
    methods.push(request.method);
    if (isOld && request.method === 'POST') {
      request.headers['content-type'] = 'text/plain';
      request.rawHeaders = Object.entries(request.headers).flat();
    }
    return false;
  };
  const methodsFor = async (body) => {
    const hash = await sendFile(tab, body, 1000);
    await expect.poll(stateOf(tab, body)).toBe('sent');
    const { files } = (await app.stored('small')).at(-1);
    expect(sha256(readFileSync(join(app.directory, files[0].media)))).toBe(hash);
    return methods.splice(0);
  };
  expect(await methodsFor('new server')).toEqual(['POST']);
  isOld = true;
  await methodsFor('old server');
  expect(await methodsFor('old server again')).toEqual(['POST', 'PATCH']);
});

test('cancelling at each stage of an upload publishes nothing, stops its requests and frees the lane', async () => {
  const tab = await open('canceller');
  const cancel = (body) =>
    tab.evaluate((body) => chat.cancel(chat.messages.find((each) => each.body === body).key), body);
  const stages = { creating: ({ method }) => method === 'POST', midway: chunk(1), 'last chunk': chunk(2) };

  const unsaved = await tab.evaluate(() => {
    const { key, settled } = chat.send('unsaved', { files: [new Blob(['x'])] });
    chat.cancel(key);
    return settled;
  });
  expect(unsaved).toBe('cancelled');
  for (const [stage, matches] of Object.entries(stages)) {
    const held = hold(matches);
    await sendFile(tab, stage, 2 * CHUNK_BYTES + 10);
    const request = await held.arrived;
    await cancel(stage);
    await expect.poll(() => request.resume().socket.destroyed).toBe(true);
  }
  const blocker = hold(chunk(0));
  await sendFile(tab, 'kept', CHUNK_BYTES + 1);
  await blocker.arrived;
  await sendFile(tab, 'uploaded', 10);
  await tab.waitForFunction(() => chat.messages.at(-1).files[0].media);
  await cancel('uploaded');
  blocker.release();

  await tab.evaluate(() => chat.send('last').settled);
  expect(await bodies('canceller')()).toEqual(['kept', 'last']);
  await tab.getByText('0 in the outbox').waitFor();
});

describe('access', () => {
  const as = (account, path, { method = 'GET', headers = {}, body = undefined } = {}) =>
    fetch(app.url + path, {
      method,
      body,
      headers: {
        'tus-resumable': '1.0.0',
        ...(account && { authorization: `Bearer ${app.issueToken(account)}`, 'tabpost-account': account }),
        ...headers,
      },
    });
  const statusOf = async (...request) => (await as(...request)).status;

  async function post(tab, account, options) {
    await tab.evaluate(
      ({ name, type, content }) =>
        chat.send('file', { files: [new File([content], name, { type })] }).settled,
      { name: 'note.txt', type: 'text/plain', content: 'secret', ...options },
    );
    return `/files/${(await app.stored(account)).at(-1).files[0].media}`;
  }

  test('a file is readable only by members, and only while its message exists', async () => {
    const tab = await open('sharer');
    const path = await post(tab, 'sharer');
    await app.join('friend');
    const first = await as('friend', path);
    const revalidate = { headers: { 'if-none-match': first.headers.get('etag') } };
    expect(await first.text()).toBe('secret');
    expect(await statusOf('friend', path, revalidate)).toBe(304);
    expect(await statusOf(undefined, path)).toBe(401);
    expect(await statusOf('friend', `${path}?account=sharer`)).toBe(401);
    expect(await statusOf('stranger', path)).toBe(404);
    expect(await statusOf('friend', `${path}.json`)).toBe(404);
    for (const method of ['HEAD', 'DELETE']) {
      for (const account of ['stranger', 'friend', 'sharer'])
        expect(await statusOf(account, path, { method })).toBe(404);
    }

    await app.sync.transaction((tx) => app.chat.leave(tx, CHAT, 'friend'));
    expect(await statusOf('friend', path, revalidate)).toBe(404);
    await tab.evaluate(() => chat.delete(chat.messages.at(-1).key).settled);
    expect(await statusOf('sharer', path)).toBe(404);
  });

  test('an upload belongs to its account: nobody else can continue it or post it', async () => {
    const create = (account, headers) =>
      as(account, '/files', { method: 'POST', headers: { 'upload-length': '2', ...headers } });
    expect((await create(undefined)).status).toBe(401);
    expect(await (await create('owner', { 'tabpost-account': 'other' })).json()).toMatchObject({
      code: 'account-mismatch',
    });
    const preflight = await as(undefined, '/files', {
      method: 'OPTIONS',
      headers: { origin: 'http://other.test' },
    });
    expect(preflight.headers.get('access-control-allow-origin')).toBeNull();

    const path = (await create('owner')).headers.get('location');
    const patch = (account, offset) =>
      statusOf(account, path, {
        method: 'PATCH',
        headers: { 'content-type': 'application/offset+octet-stream', 'upload-offset': offset },
        body: 'x',
      });
    const claims = (account) =>
      app.sync.transaction(({ sql }) =>
        app.files.checkFile({ media: path.split('/')[2], size: 2 }, { sql, account }),
      );
    expect(await patch('other', '0')).toBe(404);
    expect(await patch('owner', '0')).toBe(204);
    expect(await claims('owner')).toBe(false);
    expect(await patch('owner', '1')).toBe(204);
    expect(await claims('other')).toBe(false);
    expect(await aDayPasses(() => claims('owner'))).toBe(false);
    expect(await claims('owner')).toBe(true);
  });

  test('HTML and SVG are downloaded and never run, even when they claim to be pictures', async () => {
    const tab = await open('author');
    await browser.context.addCookies([{ name: 'token', value: app.issueToken('author'), url: app.url }]);
    const script = '<script>localStorage.ran = "yes"</script>';
    const svg = `<svg xmlns="http://www.w3.org/2000/svg">${script}</svg>`;
    const viewer = await browser.context.newPage();
    for (const file of [
      { name: 'page.html', type: 'text/html', content: script },
      { name: 'Tiếng Việt "mới" 100%.svg', type: 'image/svg+xml', content: svg },
    ]) {
      const download = viewer.waitForEvent('download');
      await expect(viewer.goto(app.url + (await post(tab, 'author', file)))).rejects.toThrow(
        'Download is starting',
      );
      expect((await download).suggestedFilename()).toBe(file.name.replaceAll('"', '_'));
    }
    const disguised = await viewer.goto(
      app.url + (await post(tab, 'author', { type: 'image/png', content: script })),
    );
    expect(disguised.headers()).toMatchObject({
      'content-type': 'image/png',
      'x-content-type-options': 'nosniff',
    });
    expect(await tab.evaluate(() => localStorage.ran)).toBeUndefined();
  });

  test('any file name makes one harmless Content-Disposition', async () => {
    const tab = await open('namer');
    const path = await post(tab, 'namer', { name: '../a";\r\nx: y\u202egpj.تقرير\'' });
    expect((await as('namer', path)).headers.get('content-disposition')).toBe(
      `attachment; filename=".._a____x_ y_gpj.______"; filename*=UTF-8''.._a%22%3B__x%3A%20y_gpj.${encodeURI('تقرير')}%27`,
    );
    const long = await post(tab, 'namer', { name: `${'😀'.repeat(120)}.txt` });
    expect(await statusOf('namer', long)).toBe(200);
  });
});
