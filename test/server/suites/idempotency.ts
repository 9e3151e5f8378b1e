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
      expect(await request()).toEqual(refused);
      expect(await app.notes()).toEqual([]);
      expect((await request({ generation: 1 })).status).toBe(201);
    });

    it('undoes a handler whose response could not be sent', async () => {
      const { app, request } = await start();
      expect((await request({}, () => ({ headers: { location: 'a\nb' } }))).status).toBe(503);
      expect(await app.notes()).toEqual([]);
    });
  });
}
