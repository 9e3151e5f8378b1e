/** Runs the samples of docs/server.md as they are written, behind its nginx block. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FileStore } from '@tus/file-store';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createChatModule } from '../../src/server/index.ts';
import { createFileModule } from '../../src/server/tus.ts';
import { filesOf, readText } from '../docs/samples.ts';
import { hasNginx, startNginx } from '../support/nginx.ts';
import { inMemory, startApp } from './support/app.ts';
import { Client } from './support/client.ts';

const samples = filesOf('docs/server.md');
const AsyncFunction = (async () => {}).constructor;
const runSample = (name, given) =>
  new AsyncFunction(...Object.keys(given), samples[name])(...Object.values(given));

/** Resolves to nginx's address. Every request is ann's. */
async function start(directives = samples['proxy.conf']) {
  const directory = mkdtempSync(join(tmpdir(), 'tabpost-recipes-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const files = createFileModule({ datastore: new FileStore({ directory }) });
  const app = await startApp(inMemory(), { modules: [createChatModule(), files] });
  const { sync } = app;
  app.database.exec(
    "CREATE TABLE balances (account TEXT, amount BIGINT); INSERT INTO balances VALUES ('ann', 0)",
  );
  const fileServer = files.serve({ sync, authenticate: () => 'ann', canRead: () => true });
  const http = createServer((request, response) => {
    const given = { sync, request, response, account: 'ann', amount: 5, cursor: undefined };
    if (request.url === '/sync') sync.handleRequest(request, response);
    else if (!fileServer.handle(request, response)) runSample(`${request.url.slice(1)}.js`, given);
  });
  sync.attach(http);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close(() => fileServer.close()).closeAllConnections());
  const { url } = await startNginx(directives.replace(':3000', `:${http.address().port}`));
  return { app, url, connect: (origin) => Client.overWebSocket(`${url}/sync`, { origin }) };
}

/** Returns a function that reads on until the text has come. */
function reading(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = '';
  return async (wanted) => {
    while (!text.includes(wanted)) {
      const { value, done } = await reader.read();
      if (done) throw new Error(`It ended after ${text}`);
      text += value;
    }
    return text;
  };
}

describe.runIf(hasNginx("the server's recipes"))('behind nginx', () => {
  it("the socket serves the site's own pages, and no other's", async () => {
    const { app, url, connect } = await start();
    const ann = await connect(url);
    await ann.hello('ann');
    await app.publish({ account: 'ann' }, ['through']);
    expect((await ann.untilUpdates('account', 1))[0].data).toBe('through');
    await expect(connect('https://other.example')).rejects.toThrow('403');
  });

  it('the log names the cause if the Host line is missing', async () => {
    const { app, url, connect } = await start(samples['proxy.conf'].replace(/.*Host.*/, ''));
    await expect(connect(url)).rejects.toThrow('403');
    expect(app.logs).toMatchObject([{ message: expect.stringContaining('Host header') }]);
  });

  it('the event stream and the HTTP route push each update at once', async () => {
    const { app, url } = await start();
    const hello = {
      t: 'hello',
      version: 1,
      account: 'ann',
      token: 'ann',
      device: 'd',
      epoch: 1,
      cursors: {},
    };
    const headers = { origin: url, 'content-type': 'application/json', 'tabpost-listen': 'stream' };
    const events = reading(await fetch(`${url}/events`));
    const route = reading(
      await fetch(`${url}/sync`, { method: 'POST', headers, body: JSON.stringify(hello) }),
    );
    await Promise.all([events('tooLong'), route('welcome')]);
    await app.publish({ account: 'ann' }, ['at once']);
    expect(await events('at once')).toContain('"type":"difference"');
    expect(await route('at once')).toContain('"t":"updates"');
  });

  it('a whole chunk of a file goes up in one request, and comes down in ranges', async () => {
    const { url } = await start();
    const bytes = randomBytes(8 * 1024 * 1024);
    const tus = { 'tus-resumable': '1.0.0', 'tabpost-account': 'ann' };
    const created = await fetch(`${url}/files`, {
      method: 'POST',
      headers: { ...tus, 'upload-length': bytes.length },
    });
    const file = new URL(created.headers.get('location'), url);
    const headers = { ...tus, 'upload-offset': 0, 'content-type': 'application/offset+octet-stream' };
    expect((await fetch(file, { method: 'PATCH', headers, body: bytes })).status).toBe(204);
    const tail = await fetch(file, { headers: { range: 'bytes=-100' } });
    expect(Buffer.from(await tail.arrayBuffer())).toEqual(bytes.subarray(-100));
  });

  it("the idempotent handler runs once, and never for another account's request", async () => {
    const { app, url } = await start();
    const deposit = async (key, author) => {
      const headers = { 'idempotency-key': key, 'tabpost-account': author };
      return (await fetch(`${url}/deposit`, { method: 'POST', headers })).status;
    };
    expect([await deposit('a', 'ann'), await deposit('a', 'ann'), await deposit('b', 'bob')]).toEqual([
      201, 201, 401,
    ]);
    expect(await app.sync.read((sql) => sql.all('SELECT amount FROM balances'))).toEqual([{ amount: 5 }]);
  });
});

it('says of every table how long its rows are kept', async () => {
  const app = await startApp(inMemory(), {
    modules: [createChatModule(), createFileModule({ datastore: {} })],
  });
  const tables = await app.sync.read((sql) => sql.all("SELECT name FROM sqlite_master WHERE type = 'table'"));
  const kept = readText('docs/server.md').split('### What is kept')[1].split('###')[0];
  const names = tables.map(({ name }) => name.replace('tabpost_', ''));
  expect(names).toContain('uploads');
  expect(names.filter((name) => !kept.includes(`\`${name}\``))).toEqual([]);
});
