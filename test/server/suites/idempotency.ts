import { describe, expect, it } from 'vitest';
import { RejectError } from '../../../src/server/index.ts';
import { note, startApp } from '../support/app.ts';

export function idempotency(openDatabase) {
  async function start(options) {
    const app = await startApp(await openDatabase(), options);
    let runs = 0;
    const request = (
      fields,
      respond = () => ({ status: 201, headers: { Location: '/1' }, body: { runs } }),
    ) =>
      app.sync.idempotent({ account: 'ann', key: 'k', payload: 100, ...fields }, async (tx) => {
        await tx.sql.run("INSERT INTO notes VALUES (?, 'run')", [++runs]);
        tx.publish({ account: 'ann' }, 'deposited');
        return respond();
      });
    return { app, request };
  }

  describe('idempotent HTTP handlers', () => {
    it('gives a repeat the first response, whether its key is quoted or bare', async () => {
      const { app, request } = await start();
      const ann = await app.connect('ann');
      const [first, raced] = await Promise.all([request({ key: 'a"b' }), request({ key: ' "a\\"b" ' })]);
      const headers = { location: '/1', 'content-type': 'application/json' };
      expect(first).toEqual({ status: 201, headers, body: '{"runs":1}', at: { stream: 'account', pts: 1 } });
      expect(raced).toEqual({ ...first, headers: { ...headers, 'idempotent-replayed': 'true' } });
      expect(await request({ key: ['a"b'] })).toEqual(raced);
      expect(await ann.untilUpdates('account', 1)).toMatchObject([{ randomId: 'a"b', result: { runs: 1 } }]);
    });

    it('answers 400 without a usable key, and 422 for another payload', async () => {
      const { app, request } = await start();
      for (const key of [undefined, null, '', '""', '"open', 'é', 'x'.repeat(256), ['a', 'b']]) {
        expect((await request({ key })).status).toBe(400);
      }
      await request();
      expect((await request({ payload: 200 })).status).toBe(422);
      const { randomId } = await (await app.connect('ann')).send(note('socket'));
      expect((await request({ key: randomId, payload: note('socket') })).status).toBe(422);
      expect(await app.notes()).toEqual(['run', 'socket']);
    });

    it('stores a rejection, and nothing of an answer that asks for a retry', async () => {
      const { app, request } = await start();
      const busy = await request({}, () => ({ status: 429, headers: { 'Retry-After': '3' } }));
      expect(busy).toMatchObject({ status: 429, headers: { 'retry-after': '3' } });
      const broken = await request({}, () => Promise.reject(new Error('secret')));
      expect([broken.status, JSON.parse(broken.body).code]).toEqual([503, 'internal']);
      const refused = await request({}, () => Promise.reject(new RejectError('forbidden', 'No.')));
      expect(refused).toMatchObject({ status: 403, body: '{"code":"forbidden","message":"No."}' });
      expect(await request()).toEqual({
        ...refused,
        headers: { ...refused.headers, 'idempotent-replayed': 'true' },
      });
      expect(await app.notes()).toEqual([]);
      expect((await request({ generation: 1 })).status).toBe(201);
    });

    it("reads the key, the generation and the author from the request's headers", async () => {
      const { app, request } = await start();
      const withHeaders = (headers, respond?) =>
        request({ key: undefined, headers: new Headers({ 'Idempotency-Key': 'k', ...headers }) }, respond);
      const declined = () => ({ status: 402, body: { reason: 'card' } });
      const first = await withHeaders({ 'Tabpost-Generation': '0' }, declined);
      expect(first).toMatchObject({
        status: 402,
        body: '{"reason":"card"}',
        headers: { 'tabpost-outcome': 'stored' },
      });
      expect(await withHeaders({ 'Tabpost-Generation': '0' })).toMatchObject({
        status: 402,
        body: first.body,
      });
      const stranger = await withHeaders({ 'Tabpost-Generation': '1', 'Tabpost-Account': 'bob' });
      expect([stranger.status, JSON.parse(stranger.body).code]).toEqual([401, 'account-mismatch']);
      expect(await app.notes()).toEqual([]);

      const headers = { 'idempotency-key': 'k', 'tabpost-generation': '1', 'tabpost-account': 'ann' };
      expect((await request({ key: undefined, headers })).status).toBe(201);
      expect(await app.notes()).toEqual(['run']);
    });

    it('promises a second run only to a request that has a generation', async () => {
      const { request } = await start();
      const declined = await request({}, () => ({ status: 402 }));
      expect(declined.headers).toEqual({});
      expect((await request()).headers).toEqual({ 'idempotent-replayed': 'true' });
    });

    it('stores no 401, so the repeat with a fresh token runs', async () => {
      const { app, request } = await start();
      const expired = await request({}, () => ({ status: 401, headers: { 'WWW-Authenticate': 'Bearer' } }));
      expect(expired).toEqual({ status: 401, headers: { 'www-authenticate': 'Bearer' }, body: undefined });
      const thrown = await request({}, () => Promise.reject(new RejectError('unauthorized', 'Sign in.')));
      expect([thrown.status, (await request()).status]).toEqual([401, 201]);
      expect(await app.notes()).toEqual(['run']);
    });

    it('tells apart the bodies that JSON cannot', async () => {
      const { request } = await start();
      const form = (text) => {
        const data = new FormData();
        data.append('photo', new File([text], 'a.png'));
        return data;
      };
      const kinds = [
        (text) => new TextEncoder().encode(text).buffer,
        (text) => new DataView(new TextEncoder().encode(text).buffer),
        (text) => new URLSearchParams({ text }),
        (text) => new Blob([text]),
        (text) => new Map([[text, 1n]]),
        form,
      ];
      const payloads = kinds.flatMap((make) => [make, (text) => ['POST', '/photos', make(text)]]);
      for (const [key, make] of payloads.entries()) {
        const statuses = [];
        for (const text of ['one', 'one', 'two'])
          statuses.push((await request({ key: `${key}`, payload: make(text) })).status);
        expect([key, ...statuses]).toEqual([key, 201, 201, 422]);
      }
      await expect(request({ payload: new Blob(['unread']).stream() })).rejects.toThrow(
        'once it has been read',
      );
    });

    it('replays text, bytes, no content and a Response as they were', async () => {
      const { request } = await start();
      const cases = [
        [() => ({ headers: { 'content-type': 'text/html' }, body: '<p>"Hi"</p>' }), 200, '<p>"Hi"</p>'],
        [() => ({ body: 'json' }), 200, '"json"'],
        [() => ({ body: Uint8Array.of(0, 255) }), 200, Buffer.of(0, 255)],
        [() => ({ status: 204, body: { ignored: true } }), 204, undefined],
        [() => Response.json({ id: 1 }, { status: 201 }), 201, '{"id":1}'],
        [() => new Response('No.', { status: 409 }), 409, Buffer.from('No.')],
      ];
      for (const [key, [respond, status, body]] of cases.entries()) {
        for (const _ of ['first', 'repeat'])
          expect(await request({ key: `${key}` }, respond)).toMatchObject({ status, body });
      }
    });

    it('undoes a handler whose response could not be sent', async () => {
      const { app, request } = await start();
      expect((await request({}, () => ({ headers: { location: 'a\nb' } }))).status).toBe(503);
      expect(await app.notes()).toEqual([]);
    });
  });
}
