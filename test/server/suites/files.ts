import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { FileStore } from '@tus/file-store';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createChatModule } from '../../../src/server/index.ts';
import { createFileModule } from '../../../src/server/tus.ts';
import { range, startApp } from '../support/app.ts';
import { startS3 } from '../support/s3.ts';

const GIB = 1024 ** 3;
const TEXT = '0123456789';
const ORIGIN = 'https://app.example';

function onDisk() {
  const directory = mkdtempSync(join(tmpdir(), 'tabpost-files-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return { store: new FileStore({ directory }), names: () => readdirSync(directory) };
}

async function onS3() {
  const s3 = await startS3();
  return Object.assign(s3, { names: () => [...s3.objects.keys()] });
}

export function files(openDatabase) {
  async function start({ store }, options?) {
    const module = createFileModule({ datastore: store, ...options });
    const keep = { allow: () => true, run: (tx) => module.checkFile(tx.files[0], tx) };
    const modules = [createChatModule({ checkFile: module.checkFile }), module];
    const app = await startApp(await openDatabase(), { modules, operations: { keep } });
    await app.channel('general', 'ann', 'bob');
    const server = module.serve({
      sync: app.sync,
      authenticate: ({ token }) => token,
      canRead: app.chat.canReadMedia,
      origins: [ORIGIN],
      log: (entry) => app.logs.push(entry),
    });
    const http = createServer(server.handle);
    await once(http.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => http.close(() => server.close()).closeAllConnections());

    const ask = (account, method, id, headers, body?) =>
      fetch(`http://127.0.0.1:${http.address().port}/files/${id}`, {
        method,
        body,
        headers: { authorization: `Bearer ${account}`, 'tabpost-account': account, ...headers },
      });
    const tus = (method, id, headers?, body?, account = 'ann') =>
      ask(account, method, id, { 'tus-resumable': '1.0.0', ...headers }, body);
    const create = (size, account?) => tus('POST', '', { 'upload-length': size }, undefined, account);
    const ann = await app.connect('ann');
    return {
      app,
      ann,
      tus,
      create,
      download: (id, headers?, account = 'bob', method = 'GET') => ask(account, method, id, headers),
      async upload(bytes = TEXT) {
        const id = (await create(TEXT.length)).headers.get('location').split('/').at(-1);
        const headers = { 'upload-offset': 0, 'content-type': 'application/offset+octet-stream' };
        return { id, status: (await tus('PATCH', id, headers, bytes)).status };
      },
      post: (media, payload = { type: 'chat.send', chat: 'general', body: 'Look' }) =>
        ann.send(payload, { files: [{ name: 'a.txt', type: 'text/plain', size: TEXT.length, media }] }),
      remove: ({ result }) => ann.send({ type: 'chat.delete', chat: 'general', id: result.id }),
      async pruneTomorrow() {
        const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 86_400_001);
        return server.prune().finally(() => now.mockRestore());
      },
    };
  }

  describe.each([
    ['on disk', onDisk],
    ['on S3', onS3],
  ])('files %s', (_, openStore) => {
    it('are served in ranges, and to a listed origin', async () => {
      const { upload, post, download } = await start(await openStore());
      const { id } = await upload();
      await post(id);
      const get = async (headers) => {
        const response = await download(id, headers);
        return [response.status, response.headers.get('content-range'), await response.text()];
      };
      expect(await get({ range: 'bytes=2-4' })).toEqual([206, 'bytes 2-4/10', '234']);
      expect(await get({ range: 'bytes=7-' })).toEqual([206, 'bytes 7-9/10', '789']);
      expect(await get({ range: 'bytes=-2' })).toEqual([206, 'bytes 8-9/10', '89']);
      expect(await get({ range: 'bytes=10-' })).toEqual([416, 'bytes */10', '']);
      expect(await get({ range: 'bytes=2-4', 'if-range': '"other"' })).toEqual([200, null, TEXT]);
      expect((await download(id, {}, 'bob', 'HEAD')).headers.get('content-length')).toBe('10');

      const allowed = async (origin, account?) =>
        (await download(id, { origin }, account)).headers.get('access-control-allow-origin');
      expect([
        await allowed(ORIGIN),
        await allowed(ORIGIN, 'eve'),
        await allowed('https://other.example'),
      ]).toEqual([ORIGIN, ORIGIN, null]);
      expect((await download(id, { range: 'bytes=0-1' }, 'eve')).status).toBe(404);
    });

    it('leave the store once the last message that has them is deleted, unless the app has a claim too', async () => {
      const store = await openStore();
      const { upload, post, remove, pruneTomorrow, download } = await start(store);
      const [twice, kept] = [(await upload()).id, (await upload()).id];
      const [first, second] = [await post(twice), await post(twice)];
      await post(kept, { type: 'keep' });
      await remove(await post(kept));
      await remove(first);
      expect(await pruneTomorrow()).toBe(0);
      expect(await (await download(twice)).text()).toBe(TEXT);
      await remove(second);
      expect(await pruneTomorrow()).toBe(1);
      expect(new Set(store.names().map((name) => name.slice(0, 32)))).toEqual(new Set([kept]));
    });
  });

  describe('files', () => {
    it('are not claimed while S3 has failed to join their parts, and S3 is not asked in a transaction', async () => {
      const s3 = await onS3();
      const { upload, post, tus, download } = await start(s3);
      s3.failsToComplete = 2;
      const { id, status } = await upload();
      expect([status, (await tus('HEAD', id)).status]).toEqual([503, 503]);
      expect((await post(id)).error.code).toBe('media-expired');
      expect((await tus('HEAD', id)).headers.get('upload-offset')).toBe('10');
      s3.requests.length = 0;
      expect((await post(id)).status).toBe('sent');
      expect(s3.requests).toEqual([]);
      expect(await (await download(id)).text()).toBe(TEXT);
    });

    it('are not claimed until they are whole and flushed', async () => {
      const { upload, post, tus } = await start(onDisk());
      expect((await post((await upload('01234')).id)).error.code).toBe('media-expired');
      const handle = await open(import.meta.filename);
      await handle.close();
      const flush = vi.spyOn(Object.getPrototypeOf(handle), 'sync').mockRejectedValueOnce(new Error('EIO'));
      onTestFinished(() => flush.mockRestore());
      const { id, status } = await upload();
      expect([status, (await post(id)).error.code]).toEqual([503, 'media-expired']);
      await tus('HEAD', id);
      // The failure, and then the bytes, their description and the folder.
      expect([flush.mock.calls.length, (await post(id)).status]).toEqual([4, 'sent']);
    });

    it('are served to one account 256 at a time, and to others meanwhile', async () => {
      const disk = onDisk();
      const { upload, post, download, create } = await start(disk);
      const { id } = await upload();
      await post(id);
      disk.store.read = () => {
        const endless = new PassThrough();
        endless.write(TEXT[0]);
        return endless;
      };
      const responses = await Promise.all(range(256).map(() => download(id)));
      const statuses = async () => [(await download(id)).status, (await create(1, 'bob')).status];
      expect([await statuses(), (await download(id, {}, 'ann')).status]).toEqual([[429, 429], 200]);
      await Promise.all(responses.map(({ body }) => body.cancel()));
      await expect.poll(statuses, { timeout: 10_000 }).toEqual([200, 201]);
    });

    it('are bounded for each account by default, and for all together', async () => {
      const { create, tus } = await start(onDisk(), { maxUnclaimedBytes: 21 * GIB });
      const responses = await Promise.all(range(25).map(() => create(GIB)));
      const [made, refused] = [201, 413].map((code) => responses.filter(({ status }) => status === code));
      expect([made.length, refused.length, (await refused[0].json()).code]).toEqual([
        20,
        5,
        'quota-exceeded',
      ]);
      const statuses = [];
      for (const [size, account] of [
        [GIB, 'bob'],
        [GIB, 'bob'],
        [1000, 'cy'],
      ])
        statuses.push((await create(size, account)).status);
      expect(statuses).toEqual([201, 429, 201]);
      await tus('DELETE', made[0].headers.get('location').split('/').at(-1));
      await expect.poll(async () => (await create(1000)).status, { timeout: 10_000 }).toBe(201);
    });
  });
}
