import { describe, expect, it } from 'vitest';
import { createSyncServer } from '../../../src/server/index.ts';
import { cursorOf, note, range, startApp } from '../support/app.ts';
import { attempt } from '../support/client.ts';

const ANN = { account: 'ann' };
const dataOf = (updates) => updates.map(({ data }) => data);

async function readSlices(client, start) {
  const answers = [await client.difference('account', start)];
  while (answers.at(-1).type === 'slice') {
    answers.push(await client.difference('account', cursorOf(answers.at(-1).updates.at(-1))));
  }
  return answers;
}

export function streams(openDatabase) {
  async function start(options) {
    const app = await startApp(await openDatabase(), options);
    const ann = await app.connect('ann');
    return { app, ann, origin: await ann.cursor('account') };
  }

  describe('streams', () => {
    it('serves the same updates by push and by difference, from any cursor', async () => {
      const { ann, origin } = await start();
      await ann.sendAll(['a', 'tab\tand\nline', '𝒳 "مرحبا"'].map((text) => attempt(note(text))));
      await ann.send(note('d'));
      const pushed = await ann.untilUpdates('account', 4);
      for (const [index, cursor] of [origin, ...pushed.slice(0, -1).map(cursorOf)].entries()) {
        expect(await ann.difference('account', cursor)).toEqual({
          type: 'difference',
          updates: pushed.slice(index),
        });
      }
      expect(await ann.difference('account', cursorOf(pushed[3]))).toEqual({ type: 'empty' });
    });

    it('slices a long difference by count', async () => {
      const { app, ann, origin } = await start();
      await app.publish(ANN, range(5000));
      const answers = await readSlices(ann, origin);
      expect(answers.map(({ type, updates, head }) => [type, updates.length, head])).toEqual([
        ['slice', 2000, 5000],
        ['slice', 2000, 5000],
        ['difference', 1000, undefined],
      ]);
      expect(dataOf(answers.flatMap(({ updates }) => updates))).toEqual(range(5000));
    });

    it('slices by size, and serves an update that is over the size alone', async () => {
      const { app, ann, origin } = await start();
      const sizes = [300_000, 300_000, 300_000, 300_000, 1_200_000, 10];
      await app.publish(
        ANN,
        sizes.map((size) => 'x'.repeat(size)),
      );
      const slices = (await readSlices(ann, origin)).map(({ updates }) =>
        updates.map(({ data }) => data.length),
      );
      expect(slices.flat()).toEqual(sizes);
      for (const slice of slices)
        expect(slice.length === 1 || slice.reduce((a, b) => a + b) < 2 ** 20).toBe(true);
    });

    it('resets a cursor that is pruned, but not one at the edge of what is kept', async () => {
      const { app, ann, origin } = await start();
      await ann.send(note('old'));
      expect(await app.sync.prune()).toBe(0);
      expect(await app.sync.prune({ olderThanMs: 0 })).toBe(1);
      await ann.send(note('new'));
      const [old, recent] = await ann.untilUpdates('account', 2);
      expect(await ann.difference('account', cursorOf(old))).toEqual({
        type: 'difference',
        updates: [recent],
      });
      expect(await ann.difference('account', origin)).toMatchObject({
        type: 'tooLong',
        cursor: cursorOf(recent),
        snapshot: ['old', 'new'],
      });
    });

    it('never skips a hole that a clock jump left in the log', async () => {
      const { app, ann, origin } = await start();
      for (const text of ['a', 'b', 'c']) await app.publish(ANN, [text]);
      await app.sync.transaction((tx) => tx.sql.run('DELETE FROM tabpost_log WHERE pts = 2'));
      expect(await readSlices(ann, origin)).toMatchObject([
        { updates: [{ data: 'a' }] },
        { type: 'tooLong' },
      ]);
    });

    it('resets cursors from a wiped server, at pts 0 and after it has refilled', async () => {
      const before = await start();
      await before.app.publish(ANN, [1]);
      const cursor = await before.ann.cursor('account');
      const { app, ann } = await start();
      expect((await ann.difference('account', before.origin)).type).toBe('tooLong');
      expect((await ann.difference('account', cursor)).type).toBe('tooLong');
      await app.publish(ANN, [1]);
      expect((await app.connect('ann', { cursors: { account: cursor } })).greeting.behind.account).toBe(1);
      await app.publish(ANN, [2, 3]);
      expect((await ann.difference('account', cursor)).type).toBe('tooLong');
    });

    it('names only the 3 of 1,000 channels that changed, and those that are gone', async () => {
      const { app, origin } = await start();
      await app.sync.transaction(async (tx) => {
        for (const n of range(1000)) await tx.join('bob', `c${n}`);
      });
      for (const n of [1, 20, 300]) await app.publish({ channel: `c${n}` }, ['news']);
      const streams = ['account', 'channel:secret', ...range(1000).map((n) => `channel:c${n}`)];
      const bob = await app.connect('bob', {
        cursors: Object.fromEntries(streams.map((stream) => [stream, origin])),
      });
      expect(bob.greeting.behind).toEqual({
        seq: 1000,
        'channel:c1': 1,
        'channel:c20': 1,
        'channel:c300': 1,
        'channel:secret': 0,
      });
    });

    it("lists the account's channels with a reset of `seq`", async () => {
      const { app, ann } = await start();
      await app.channel('kept', 'ann');
      await app.channel('left', 'ann', 'bob');
      await app.sync.transaction((tx) => tx.leave('ann', 'left'));
      expect(await ann.difference('seq')).toMatchObject({ type: 'tooLong', channels: ['channel:kept'] });
      expect(await ann.difference('account')).not.toHaveProperty('channels');
    });

    it("keeps an account out of others' streams", async () => {
      const { app, ann } = await start();
      await app.channel('secret', 'bob');
      await app.publish({ account: 'bob' }, ['private']);
      await app.publish({ channel: 'secret' }, ['private']);
      for (const stream of ['account:bob', 'seq:bob', 'channel:secret', 'channel:', 'other']) {
        expect(await ann.difference(stream)).toEqual({ type: 'gone' });
      }
      expect(ann.all('updates')).toEqual([]);
    });

    it('stores a post once, and shows its randomId to the sender alone', async () => {
      const { app, origin } = await start();
      await app.channel('room', 'ann', 'an', 'bob');
      const clients = await Promise.all(['ann', 'ann', 'an', 'bob'].map((account) => app.connect(account)));
      const { randomId } = await clients[0].send(note('hi', { channel: 'room' }));
      for (const [index, client] of clients.entries()) {
        const [update] = await client.untilUpdates('channel:room', 1);
        expect([update.randomId, update.result]).toEqual(
          index < 2 ? [randomId, { text: 'hi' }] : [undefined, undefined],
        );
        expect((await client.difference('channel:room', origin)).updates).toEqual([update]);
      }
      const rows = await app.sync.read((sql) =>
        sql.all(`SELECT pts FROM tabpost_log WHERE updates LIKE '%"hi"%'`),
      );
      expect(rows).toEqual([{ pts: 1 }]);
    });

    it('starts and stops pushing to an open socket as it joins and leaves', async () => {
      const { app, ann } = await start();
      await app.sync.transaction((tx) => tx.join('ann', 'room', 'welcome'));
      await ann.untilUpdates('seq', 1);
      await app.publish({ channel: 'room' }, ['for members']);
      await ann.untilUpdates('channel:room', 1);
      await app.sync.transaction(async (tx) => {
        await tx.leave('ann', 'room');
        tx.publish({ channel: 'room' }, 'after she left');
      });
      expect(await ann.untilUpdates('seq', 2)).toMatchObject([
        { pts: 1, join: 'channel:room', data: 'welcome' },
        { pts: 2, leave: 'channel:room' },
      ]);
      await app.publish({ channel: 'room' }, ['later still']);
      expect(await ann.difference('channel:room')).toEqual({ type: 'gone' });
      expect(dataOf(ann.updates('channel:room'))).toEqual(['for members']);
    });

    it('pushes every update after the welcome, to sockets that open during a burst', async () => {
      const { app } = await start();
      const connecting = [];
      for (const n of range(40)) {
        const published = app.publish(ANN, [n]);
        connecting.push(app.connect('ann'));
        await published;
      }
      const clients = await Promise.all(connecting);
      await app.publish(ANN, ['last']);
      for (const client of clients) {
        await client.until(() => client.updates('account').at(-1)?.data === 'last');
        const head = client.greeting.behind.account;
        const later = client.updates('account').filter(({ pts }) => pts > head);
        expect(client.frames[0].t).toBe('welcome');
        expect(later.map(({ pts }) => pts)).toEqual(range(41 - head, head + 1));
      }
    });

    it('reads a snapshot and its cursor from one state while sends go on', async () => {
      const { app, ann } = await start();
      const reader = await app.connect('ann');
      for (const n of range(25)) {
        const [, { cursor, snapshot }] = await Promise.all([
          ann.send(note(`${n}`)),
          reader.difference('account'),
        ]);
        expect(snapshot.length).toBe(cursor.pts);
      }
    });

    it('names in a pong the streams that moved since the last one', async () => {
      const { app, ann } = await start();
      await app.publish(ANN, [1, 2]);
      await ann.untilUpdates('account', 2);
      expect((await ann.ping()).heads).toEqual({ account: 2 });
      expect((await ann.ping()).heads).toEqual({});
    });

    it('follows a stream from its cursor, then live, until access ends', async () => {
      const { app, origin } = await start();
      await app.channel('room', 'ann');
      await app.publish({ channel: 'room' }, ['missed']);
      const room = app.sync.follow('ann', 'channel:room', {
        cursor: origin,
        signal: new AbortController().signal,
      });
      expect(dataOf((await room.next()).value.updates)).toEqual(['missed']);
      const next = room.next();
      await app.publish({ channel: 'room' }, ['live']);
      expect(dataOf((await next).value.updates)).toEqual(['live']);
      await app.sync.transaction((tx) => tx.leave('ann', 'room'));
      expect(await Array.fromAsync(room)).toEqual([{ type: 'gone' }]);
    });

    it('ends a follower on abort, on disconnect and on shutdown', async () => {
      const { app } = await start();
      for (const end of [
        (abort) => abort.abort(),
        () => app.sync.disconnect('ann'),
        () => app.sync.close(),
      ]) {
        const abort = new AbortController();
        const follower = app.sync.follow('ann', 'account', { signal: abort.signal });
        expect((await follower.next()).value.type).toBe('tooLong');
        const next = follower.next();
        end(abort);
        expect((await next).done).toBe(true);
      }
    });
  });

  describe('migrations', () => {
    it('runs each once, undoes a failed one, and refuses a newer database', async () => {
      const database = await openDatabase();
      const [first, second] = [
        'CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1)',
        'INSERT INTO t VALUES (2)',
      ];
      const rowsAfter = async (...migrations) => {
        const sync = await createSyncServer({
          database,
          authenticate() {},
          modules: [{ name: 'app', migrations }],
        });
        return sync.read((sql) => sql.all('SELECT n FROM t ORDER BY n')).finally(() => sync.close());
      };
      expect(await rowsAfter(first)).toEqual([{ n: 1 }]);
      await expect(rowsAfter(first, second, 'nonsense')).rejects.toThrow('nonsense');
      expect(await rowsAfter(first, second)).toEqual([{ n: 1 }, { n: 2 }]);
      await expect(rowsAfter(first)).rejects.toMatchObject({ code: 'schema-too-new' });
    });
  });
}
