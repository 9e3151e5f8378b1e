/** Bounds that are the same on every database. */
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import * as fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { shapeOf } from '../../src/protocol/json-shape.ts';
import { Shares } from '../../src/server/fairness/shares.ts';
import { Deflater } from '../../src/server/socket/deflate.ts';
import { inMemory, note, range, startApp, useFakeClock } from './support/app.ts';
import { Client } from './support/client.ts';

const MEGABYTE = 'x'.repeat(1_000_000);
const start = (options?) => startApp(inMemory(), options);
const stillOpen = (clients) => clients.filter(({ isClosed }) => !isClosed);

describe('sockets without an account', () => {
  /** Only ann's credentials are checked before the test ends. */
  async function startWithSlowChecks(limits?) {
    const checked = Promise.withResolvers();
    const tokens = [];
    const authenticate = ({ token }) => (tokens.push(token) && token === 'ann' ? token : checked.promise);
    const app = await start({ authenticate, limits });
    onTestFinished(() => checked.resolve());
    async function knock(fields?) {
      const [client, before] = [Client.inProcess(app.sync), tokens.length];
      client.postHello('eve', fields);
      await vi.waitUntil(() => client.isClosed || tokens.length > before, { timeout: 10_000, interval: 1 });
      return client;
    }
    return { app, knock };
  }

  it.each(['maxAnonymousSockets', 'maxTotalSockets'])(
    'give way to a real client at %s, oldest first',
    async (limit) => {
      const { app, knock } = await startWithSlowChecks({ [limit]: 3 });
      const greeting = await knock();
      const silent = range(5).map(() => Client.inProcess(app.sync));
      expect((await app.connect('ann')).greeting.t).toBe('welcome');
      expect(stillOpen([greeting, ...silent])).toEqual([greeting, silent[4]]);
      expect(silent[0].frames).toMatchObject([{ error: { code: 'unavailable' }, waitMs: 5000 }]);
    },
  );

  it('hold a bounded amount between them, in unfinished frames and in hellos that are being checked', async () => {
    const { app, knock } = await startWithSlowChecks({ maxBufferedBytes: 5_000_000 });
    const clients = [];
    for (const _ of range(10)) {
      const unfinished = Client.inProcess(app.sync);
      unfinished.write(`+${MEGABYTE}`);
      clients.push(unfinished, await knock({ frames: [{ t: 'signal', data: MEGABYTE }] }));
    }
    expect(stillOpen(clients).length).toBeLessThanOrEqual(4);
    expect((await (await app.connect('ann')).send(note('served'))).status).toBe('sent');
  });

  it('free their hellos when they close, though the check goes on', async () => {
    const { knock } = await startWithSlowChecks();
    setFlagsFromString('--expose-gc');
    const heap = () => runInNewContext('gc')() ?? process.memoryUsage().heapUsed;
    const before = heap();
    for (const _ of range(20)) (await knock({ frames: [{ t: 'signal', data: MEGABYTE.repeat(2) }] })).close();
    expect(heap() - before).toBeLessThan(15_000_000);
  });

  it.each([
    ['A hello has over 524288 characters', { digest: Array(270_000).fill(0) }],
    ['token must be text of at most 65536', { token: MEGABYTE }],
  ])('are told before any check: %s', async (message, fields) => {
    const authenticate = vi.fn();
    const eve = await (await start({ authenticate })).connect('eve', fields);
    expect([eve.greeting.error.message, authenticate.mock.calls]).toEqual([
      expect.stringContaining(message),
      [],
    ]);
  });

  it('may bring the cursors of 5,000 channels', async () => {
    const cursor = { pts: 123_456, tag: 'tag' };
    const cursors = Object.fromEntries(range(5000).map(() => [`channel:${crypto.randomUUID()}`, cursor]));
    expect((await (await start()).connect('ann', { cursors })).greeting.t).toBe('welcome');
  });
});

it.each([
  ['an account', (app) => app.connect('eve')],
  ['sockets without one', (app) => Client.inProcess(app.sync)],
])('reads the long frames of %s only in their share of the time', async (_, open) => {
  const app = await start();
  const [ann, eve] = [await app.connect('ann'), await open(app)];
  Object.assign(eve.socket, { pause: vi.fn(), resume: vi.fn() });
  await ann.ping();
  useFakeClock();
  for (const bytes of [2_000_000, 4_000_000]) eve.handle.arriving(bytes);
  expect([eve.socket.pause.mock.calls.length, eve.socket.resume.mock.calls.length]).toEqual([1, 0]);
  vi.advanceTimersByTime(200);
  await vi.waitFor(() => expect(eve.socket.resume).toHaveBeenCalledOnce());
});

it('reads no more of a long frame once the event loop has been held, though nobody else is at work', async () => {
  const eve = await (await start()).connect('eve');
  Object.assign(eve.socket, { pause: vi.fn(), resume: vi.fn() });
  useFakeClock();
  eve.handle.arriving(200_000);
  vi.setSystemTime(Date.now() + 10);
  eve.handle.arriving(400_000);
  expect([eve.socket.pause.mock.calls.length, eve.socket.resume.mock.calls.length]).toEqual([1, 0]);
  await vi.waitFor(() => expect(eve.socket.resume).toHaveBeenCalledOnce());
});

describe('small messages', () => {
  async function connectPausable() {
    const app = await start({ limits: { maxAccountQueuedBytes: 1_000_000 } });
    await app.publish({ account: 'eve' }, range(100));
    const eve = await app.connect('eve', { frames: [] });
    eve.acks = false;
    eve.socket.pause = vi.fn();
    return eve;
  }

  it('weigh on the account as the parts of a frame', async () => {
    const eve = await connectPausable();
    for (const _ of range(600)) eve.write('+');
    eve.write('.{"t":"ping","id":1}');
    expect(eve.socket.pause).toHaveBeenCalled();
  });

  it('weigh on the account as acks that tell nothing new', async () => {
    const eve = await connectPausable();
    await eve.send(note('x'.repeat(20_000)));
    for (const _ of range(600)) eve.post({ t: 'ack', parts: 0 });
    expect(eve.socket.pause).toHaveBeenCalled();
  });

  it('are bounded in number for a socket that reads none', async () => {
    const app = await start();
    const eve = await app.connect('eve');
    eve.socket.bufferedAmount = 1_000_000;
    for (const n of range(33_000)) app.sync.signal({ account: 'eve' }, n);
    expect((await eve.error()).code).toBe('slow-reader');
  });
});

it("compresses one account's frames on one thread, and leaves those past its backlog as they are", async () => {
  const deflater = new Deflater(new Shares());
  const order = [];
  const compress = (account, text) =>
    deflater.compress(account, text, false).finally(() => order.push(account));
  const bodies = await Promise.all([
    ...range(8).map(() => compress('eve', MEGABYTE)),
    compress('ann', MEGABYTE.slice(0, 40_000)),
  ]);
  expect(bodies.map((body) => Number(typeof body !== 'string')).join('')).toBe('111110001');
  expect(order.at(-1)).toBe('eve');
  expect(await compress('eve', MEGABYTE)).toBeInstanceOf(Buffer);
});

it("measures JSON's depth and structure from its text, however it is spaced", () => {
  const depthOf = (value) =>
    value && typeof value === 'object' ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;
  const blank = (_key, value) => (typeof value === 'string' ? '' : value);
  const tricky = fc.string({ unit: fc.constantFrom(...'"\\:[{ a') });
  const values = fc.oneof(fc.jsonValue(), fc.dictionary(tricky, fc.array(tricky)));
  const property = fc.property(values, fc.nat(2), (value, spaces) => {
    const structure = JSON.stringify(value, blank, spaces).length;
    expect(shapeOf(JSON.stringify(value, null, spaces))).toEqual({ structure, depth: depthOf(value) });
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
  expect(shapeOf('{"key" \n:"text"}').structure).toBe(12);
});

it('gives an account a third of the time while others are at work, and all of it otherwise', () => {
  useFakeClock();
  const shares = new Shares();
  shares.charge('eve', 500);
  expect(shares.restMs('eve')).toBe(0);
  shares.charge('ann', 1);
  const startedAt = Date.now();
  for (const _ of range(100)) {
    vi.advanceTimersByTime(shares.restMs('eve') + 10);
    shares.charge('eve', 10);
    shares.charge('ann', 1);
  }
  expect(1000 / (Date.now() - startedAt)).toBeCloseTo(1 / 3, 1);
  expect(shares.restMs('ann')).toBe(0);
});

it('makes an account rest after a large answer, though making it took no time', async () => {
  const large = { allow: () => true, run: () => MEGABYTE.repeat(10) };
  const app = await start({ queries: { large } });
  const [ann, eve] = [await app.connect('ann'), await app.connect('eve')];
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  await ann.send(note('hi'));
  const restMs = vi.spyOn(Shares.prototype, 'restMs');
  onTestFinished(() => restMs.mockRestore());
  await eve.query('large');
  expect(restMs.mock.contexts[0].restMs('eve')).toBeGreaterThan(100);
});
