import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { abridge, trulyBehind } from '../../../src/transports/frames/greeting.ts';
import { cursorOf, note, range, startApp } from '../support/app.ts';

/** Text that shrinks by a quarter at best. */
const noise = (length) => randomBytes(length * 0.75).toString('base64');
const received = ({ messages }) => messages.reduce((sum, { length }) => sum + length, 0);
const dataOf = (found) => found.flatMap(({ value }) => value.updates.map(({ data }) => data));

export function catchUps(openDatabase) {
  async function start(channels = 0, options?) {
    const app = await startApp(await openDatabase(), options);
    const streams = range(channels).map((n) => `channel:c${n}`);
    await app.sync.transaction(async (tx) => {
      for (const n of range(channels)) await tx.join('ann', `c${n}`);
    });
    const ann = await app.connect('ann', { frames: [] });
    // Every stream of a database has the same cursor at pts 0.
    return { app, ann, streams, cursor: await ann.cursor('account') };
  }

  describe('many differences in one request', () => {
    it('are those that single requests give, in far fewer frames', async () => {
      const { app, ann, streams, cursor } = await start(300);
      await app.sync.transaction((tx) => {
        for (const n of range(300)) for (const m of range(n % 4)) tx.publish({ channel: `c${n}` }, [n, m]);
      });
      const middle = cursorOf((await ann.untilUpdates('channel:c3', 3))[0]);
      const wanted = [
        { stream: 'channel:c3', cursor: middle },
        ...streams.map((stream) => ({ stream, cursor })),
        { stream: 'channel:c1', cursor: { pts: 0, tag: 'of another history' } },
        { stream: 'seq' },
      ];
      const found = await ann.differences(wanted);
      const singly = await Promise.all(
        wanted.map(({ stream, cursor }) => app.sync.difference('ann', stream, cursor)),
      );
      expect(found).toEqual(
        wanted.map(({ stream, cursor }, n) => ({ stream, from: cursor?.pts, value: singly[n] })),
      );
      expect(new Set(singly.map(({ type }) => type))).toEqual(new Set(['empty', 'difference', 'tooLong']));
      expect(ann.all('differences')).toHaveLength(2);
    });

    it("give nothing of others' streams, or from before a join", async () => {
      const { app, ann, cursor } = await start(1);
      await app.sync.transaction(async (tx) => {
        for (const target of [{ channel: 'private' }, { channel: 'late' }, { account: 'bob' }])
          tx.publish(target, 'secret');
        await tx.join('ann', 'late');
        for (const channel of ['late', 'c0']) tx.publish({ channel }, 'for all');
      });
      const streams = ['channel:private', 'channel:late', 'account:bob', 'channel:c0'];
      const found = await ann.differences(streams.map((stream) => ({ stream, cursor })));
      expect(found.map(({ value }) => value.type)).toEqual(['gone', 'tooLong', 'gone', 'difference']);
      expect(JSON.stringify(ann.frames)).not.toContain('secret');
    });

    it('send further slices unasked, with the streams in turn', async () => {
      const { app, ann, streams, cursor } = await start(2);
      for (const channel of ['c0', 'c1']) await app.publish({ channel }, range(4500));
      const found = await ann.differences(streams.map((stream) => ({ stream, cursor })));
      expect(found.map(({ stream, from, more }) => `${stream.at(-1)} ${from}${more ? '+' : ''}`)).toEqual([
        '0 0+',
        '1 0+',
        '0 2000+',
        '1 2000+',
        '0 4000',
        '1 4000',
      ]);
      expect(dataOf(found.filter(({ stream }) => stream === streams[1]))).toEqual(range(4500));
    });

    it('stop sending slices unasked after 16 MB', async () => {
      const { app, ann, cursor } = await start();
      await app.publish({ account: 'ann' }, Array(20).fill('x'.repeat(1_000_000)));
      const found = await ann.differences([{ stream: 'account', cursor }]);
      expect([found.length, found.at(-1).more, found.at(-1).value.type]).toEqual([18, false, 'slice']);
    });

    it('pay for each piece from the rate of requests', async () => {
      const { app, ann, cursor } = await start(0, { limits: { requests: { perSecond: 0.01, burst: 4 } } });
      await app.publish({ account: 'ann' }, range(7000));
      expect((await ann.differences([{ stream: 'account', cursor }])).code).toBe('rate-limited');
      expect(ann.all('differences')).toHaveLength(2);
    });
  });

  describe('a digest in the hello', () => {
    it('finds the channels that moved, were joined or were left, and names few others', async () => {
      const { app, streams, cursor } = await start(400);
      const cursors = Object.fromEntries([...streams, 'account'].map((stream) => [stream, cursor]));
      const greet = async () => (await app.connect('ann', { ...abridge(cursors), frames: [] })).greeting;
      expect((await greet()).behind).toEqual({ seq: 400 });
      await app.sync.transaction(async (tx) => {
        for (const channel of ['c7', 'c300', 'private']) tx.publish({ channel }, 'news');
        await tx.join('ann', 'new');
        await tx.leave('ann', 'c9');
      });
      const welcome = await greet();
      expect(trulyBehind(welcome, cursors)).toEqual({
        seq: 402,
        'channel:c7': 1,
        'channel:c300': 1,
        'channel:new': 0,
      });
      expect(Object.keys(welcome.behind).length).toBeLessThan(100);
    });
  });

  describe('bulk frames', () => {
    it('are compressed only for a client that offers the additions', async () => {
      const { app, cursor } = await start();
      const texts = range(1000).map((n) => `Привет 👋 ${n} ${'la'.repeat(100)}`);
      await app.publish({ account: 'ann' }, texts);
      const [offering, plain] = [await app.connect('ann', { frames: [] }), await app.connect('ann')];
      for (const ann of [offering, plain])
        expect(dataOf(await ann.differences([{ stream: 'account', cursor }]))).toEqual(texts);
      expect(received(offering) * 10).toBeLessThan(received(plain));
      expect(plain.messages.every((message) => typeof message === 'string')).toBe(true);
    });

    it('wait for acks, with no more read meanwhile, and let a result overtake them', async () => {
      const { app, cursor } = await start();
      const texts = range(4).map(() => noise(1_000_000));
      await app.publish({ account: 'ann' }, texts);
      const ann = await app.connect('ann', { frames: [] });
      ann.acks = false;
      app.metrics.length = 0;
      const catchingUp = ann.differences([{ stream: 'account', cursor }]);
      await expect.poll(() => ann.parts, { timeout: 10_000, interval: 5 }).toBeGreaterThan(0);
      expect((await ann.send(note('urgent', { account: 'bob' }))).status).toBe('sent');
      expect(received(ann)).toBeLessThan(250_000);
      expect(app.metrics.filter(({ name }) => name === 'difference')).toHaveLength(1);
      ann.acks = true;
      ann.post({ t: 'ack', parts: ann.parts });
      expect(dataOf(await catchingUp)).toEqual(texts);
    });

    it('are not made further for a socket that has closed', async () => {
      const { app, cursor } = await start();
      await app.publish({ account: 'ann' }, [noise(1_000_000)]);
      const ann = await app.connect('ann', { frames: [] });
      ann.acks = false;
      app.metrics.length = 0;
      ann.post({ t: 'differences', id: 1, wanted: Array(2000).fill({ stream: 'account', cursor }) });
      await expect.poll(() => ann.parts, { timeout: 10_000, interval: 5 }).toBeGreaterThan(0);
      ann.close();
      await ann.handle.answered();
      expect(app.metrics.filter(({ name }) => name === 'difference')).toHaveLength(1);
    });
  });
}
