import * as v from 'valibot';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { createSyncServer, RejectError } from '../../src/server/index.ts';
import { holdNextNote, inMemory, note, range, startApp, useFakeClock } from './support/app.ts';
import { attempt, Client, chain } from './support/client.ts';

const start = (options) => startApp(inMemory(), options);

describe('the hello', () => {
  it.each([
    ['unauthorized', { token: undefined }],
    ['account-mismatch', { token: 'bob' }],
    ['unsupported-version', { version: 2, device: undefined }],
    ['invalid-frame', { epoch: -1 }],
  ])('is refused with %s', async (code, hello) => {
    const app = await start();
    expect((await (await app.connect('ann', hello)).error()).code).toBe(code);
    expect(app.sync.stats().sockets).toBe(0);
  });

  it('must come first, and be answered before anything else is sent', async () => {
    const app = await start();
    for (const greets of [false, true]) {
      const client = Client.inProcess(app.sync);
      if (greets) client.hello('ann');
      client.post({ t: 'send', sends: [attempt(note('early'))] });
      expect((await client.error()).code).toBe('invalid-frame');
    }
    expect(await app.notes()).toEqual([]);
  });

  it('tells a refusal from a broken authenticate, and keeps the token out of the log', async () => {
    const app = await start({
      authenticate({ token }) {
        throw token === 'banned' ? new RejectError('banned', 'No.') : new Error(`cannot verify ${token}`);
      },
    });
    expect((await app.connect('banned')).greeting.error.code).toBe('unauthorized');
    expect((await app.connect('ann', { token: 's3cret' })).greeting.error.code).toBe('unavailable');
    expect(app.logs.map(({ error }) => error.split('\n')[0])).toEqual(['Error: cannot verify [token]']);
  });

  it('tells the app when authenticate returns a number or an expiry in seconds', async () => {
    const app = await start({
      authenticate: ({ token }) =>
        token === '7' ? 7 : { account: token, expiresAt: Date.now() / 1000 + 60 },
    });
    for (const account of ['7', 'ann']) expect((await app.connect(account)).greeting.t).toBe('error');
    expect(app.logs).toMatchObject([
      { error: expect.stringContaining('as text') },
      { message: expect.stringContaining('seconds') },
    ]);
  });

  it("keeps the newer socket when an older one's credentials are checked later", async () => {
    const slow = Promise.withResolvers();
    const app = await start({ authenticate: ({ token }) => (token === 'slow' ? slow.promise : token) });
    const older = app.connect('ann', { device: 'd', token: 'slow' });
    const newer = await app.connect('ann', { device: 'd' });
    slow.resolve('ann');
    expect([(await older).greeting.error.code, newer.isClosed]).toEqual(['superseded', false]);
  });

  it('is refused if the account is disconnected while its credentials are being checked', async () => {
    const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()];
    const authenticate = () => {
      asked.resolve();
      return answer.promise;
    };
    const app = await start({ authenticate });
    const ann = app.connect('ann');
    await asked.promise;
    await app.sync.disconnect('ann');
    answer.resolve('ann');
    expect((await ann).greeting.error.code).toBe('unauthorized');
  });

  it("supersedes the device's older socket, and yields to a higher epoch", async () => {
    const app = await start();
    const bob = await app.connect('bob', { device: 'd', epoch: 1 });
    const first = await app.connect('ann', { device: 'd', epoch: 2 });
    const second = await app.connect('ann', { device: 'd', epoch: 2 });
    const stale = await app.connect('ann', { device: 'd', epoch: 1 });
    expect([(await first.error()).code, stale.greeting.error.code]).toEqual(['superseded', 'superseded']);
    expect([second.isClosed, bob.isClosed]).toEqual([false, false]);
  });
});

describe('over time', () => {
  it('closes a socket when its credentials expire, however far off that is', async () => {
    useFakeClock();
    const app = await start({
      authenticate: ({ token }) => ({ account: 'ann', expiresAt: Date.now() + Number(token) }),
    });
    const [past, soon, far] = await Promise.all(
      [0, 5000, 2 ** 40].map((ms) => app.connect('ann', { token: `${ms}` })),
    );
    expect(past.greeting.error.code).toBe('unauthorized');
    await vi.advanceTimersByTimeAsync(4999);
    expect(soon.isClosed).toBe(false);
    await vi.advanceTimersByTimeAsync(1);
    expect([(await soon.error()).code, far.isClosed]).toEqual(['unauthorized', false]);
  });

  it('closes a socket that never greets or falls silent, and leaves no timer behind', async () => {
    useFakeClock();
    const app = await start();
    const [mute, silent, lively] = [
      Client.inProcess(app.sync),
      await app.connect('ann'),
      await app.connect('bob'),
    ];
    await vi.advanceTimersByTimeAsync(80_000);
    await lively.ping();
    expect([mute.isClosed, silent.isClosed]).toEqual([true, false]);
    await vi.advanceTimersByTimeAsync(10_000);
    expect([silent.isClosed, lively.isClosed]).toEqual([true, false]);
    await app.sync.close();
    expect(vi.getTimerCount()).toBe(0);
  });

  it('holds a pong behind earlier work, and says alive meanwhile', async () => {
    useFakeClock();
    const app = await start();
    const ann = await app.connect('ann');
    const hold = holdNextNote(app);
    ann.send(note('slow'));
    ann.query('notes');
    const pong = ann.ping();
    await hold.entered;
    await vi.advanceTimersByTimeAsync(4000);
    hold.release();
    await pong;
    await vi.advanceTimersByTimeAsync(4000);
    const kinds = ann.frames.map(({ t }) => t);
    expect(kinds.filter((t) => t !== 'answer')).toEqual([
      'welcome',
      'alive',
      'alive',
      'updates',
      'results',
      'pong',
    ]);
    expect(kinds.slice(0, -1)).toContain('answer');
  });

  it('says alive while the parts of a frame arrive', async () => {
    useFakeClock();
    const ann = await (await start()).connect('ann');
    ann.write('+{"t":"ping",');
    await vi.advanceTimersByTimeAsync(4000);
    ann.write('."id":7}');
    await vi.advanceTimersByTimeAsync(4000);
    expect(ann.frames.map(({ t }) => t)).toEqual(['welcome', 'alive', 'alive', 'pong']);
  });

  it('prunes the log by itself', async () => {
    useFakeClock();
    const app = await start({ retentionMs: 1000 });
    await app.publish({ account: 'ann' }, ['old']);
    await vi.advanceTimersByTimeAsync(300_000);
    await expect.poll(() => app.metrics.at(-1)).toEqual({ name: 'prune', rows: 1 });
  });
});

describe('limits', () => {
  it('answers sends over the rate with a wait, per account, and keeps their order', async () => {
    useFakeClock();
    const app = await start({ limits: { sends: { perSecond: 2, burst: 2 } } });
    const [ann, bob] = [await app.connect('ann'), await app.connect('bob')];
    const lane = chain(range(4).map((n) => attempt(note(`${n}`))));
    const limited = { status: 'retry', error: { code: 'rate-limited' }, waitMs: 1000 };
    expect(await ann.sendAll(lane)).toMatchObject([{ status: 'sent' }, { status: 'sent' }, limited, limited]);
    await bob.send(note('bob'));
    await vi.advanceTimersByTimeAsync(1000);
    await ann.sendAll(lane.slice(2));
    expect(await app.notes()).toEqual(['0', '1', 'bob', '2', '3']);
  });

  it('limits requests and connections', async () => {
    useFakeClock();
    const app = await start({ limits: { requests: { perSecond: 1, burst: 2 } } });
    const ann = await app.connect('ann');
    expect((await ann.query('notes')).value).toEqual([]);
    expect((await ann.query('notes')).error.code).toBe('rate-limited');
    expect((await app.connect('ann')).greeting).toMatchObject({
      error: { code: 'rate-limited' },
      waitMs: 1000,
    });
  });

  it('lets a client drain 10,000 sends and read 1,000 streams under the defaults', async () => {
    const app = await start();
    await app.channel('general', 'ann');
    const ann = await app.connect('ann');
    const outcomes = await ann.sendAll(
      chain(range(10_000).map((body) => attempt({ type: 'chat.send', chat: 'general', body }))),
    );
    expect(outcomes.map(({ at }) => at?.pts)).toEqual(range(10_000, 1));
    for (const n of range(1000)) expect(await ann.difference(`channel:${n}`)).toEqual({ type: 'gone' });
  });

  it('stops reading a socket while too much of it is unanswered', async () => {
    const app = await start();
    const ann = await app.connect('ann');
    Object.assign(ann.socket, { pause: vi.fn(), resume: vi.fn() });
    const sent = range(10).map(() => ann.send(note('x'.repeat(1_000_000))));
    expect(ann.socket.pause).toHaveBeenCalledOnce();
    expect(ann.socket.resume).not.toHaveBeenCalled();
    await Promise.all([...sent, ann.ping()]);
    expect(ann.socket.resume).toHaveBeenCalledOnce();
  });
});

describe("the app's code", () => {
  it('is asked before a query, and its errors are not shown', async () => {
    const broken = { allow: () => true, run: () => Promise.reject(new Error('secret')) };
    const sloppy = { allow: async () => 'yes', run: () => 'leaked' };
    const eve = await (await start({ queries: { broken, sloppy } })).connect('eve');
    const answers = await Promise.all(
      ['notes', 'sloppy', 'broken', 'toString'].map((name) => eve.query(name)),
    );
    expect(answers.map(({ error }) => error.code)).toEqual([
      'forbidden',
      'forbidden',
      'internal',
      'unknown-query',
    ]);
    expect(eve.messages.join()).not.toContain('secret');
  });

  it.each([
    ['zod', z.object({ todo: z.object({ title: z.string().trim() }) })],
    ['valibot', v.object({ todo: v.object({ title: v.pipe(v.string(), v.trim()) }) })],
    [
      'an async validator',
      z.object({
        todo: z.object({
          title: z
            .string()
            .trim()
            .refine(async () => true),
        }),
      }),
    ],
  ])('gets what %s made of its input, and never a bad one', async (_, input) => {
    const echo = { input, allow: () => true, run: (_context, value) => value };
    const ann = await (await start({ operations: { echo }, queries: { echo } })).connect('ann');
    const good = await ann.send({ type: 'echo', todo: { title: ' Milk ' }, extra: 1 });
    expect(good.result).toEqual({ type: 'echo', todo: { title: 'Milk' } });
    const message = expect.stringMatching(/^todo\.title: /);
    const bad = { type: 'echo', todo: { title: 7 } };
    expect(await ann.send(bad)).toMatchObject({
      status: 'rejected',
      error: { code: 'invalid-payload', message },
    });
    expect((await ann.query('echo', bad)).error).toEqual({ code: 'invalid-params', message });
  });

  it('harms no other socket when its own kind of socket throws', async () => {
    const app = await start();
    const [broken, ann] = [await app.connect('ann'), await app.connect('ann')];
    broken.socket.send = () => {
      throw new Error('closed');
    };
    expect((await ann.send(note('one'))).status).toBe('sent');
    expect([ann.updates('account').length, app.sync.stats().sockets]).toEqual([1, 1]);
  });

  it('harms no send when a hook throws', async () => {
    const error = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => error.mockRestore());
    const hook = () => {
      throw new Error('broken hook');
    };
    const ann = await (await start({ onOutcome: hook, onMetric: async () => hook() })).connect('ann');
    expect((await ann.send(note('one'))).status).toBe('sent');
    expect(error).toHaveBeenCalled();
  });

  it.each([
    ['database must be', { database: 'app.db' }],
    ['authenticate must be', { authenticate: undefined }],
    ['Standard Schema', { queries: { add: { input: {}, allow() {}, run() {} } } }],
    ['needs the functions allow and run', { operations: { add: { run() {} } } }],
  ])('is told at the start that %s', async (message, options) => {
    await expect(createSyncServer({ database: inMemory(), authenticate() {}, ...options })).rejects.toThrow(
      message,
    );
  });
});

it('serves a connection that does not listen, in whole frames, beside the socket of its device', async () => {
  const app = await start();
  const socket = await app.connect('ann', { device: 'd' });
  const request = Client.inProcess(app.sync, undefined, { listens: false, splitsFrames: false });
  await request.hello('ann', { device: 'd' });
  request.post({ t: 'send', sends: [attempt(note('x'.repeat(50_000)))] });
  request.post({ t: 'query', id: 1, name: 'notes', params: null });
  await request.handle.answered();
  expect(request.messages.map((message) => JSON.parse(message).t).sort()).toEqual([
    'answer',
    'results',
    'welcome',
  ]);
  expect(await socket.untilUpdates('account', 1)).toHaveLength(1);
  app.sync.disconnect('ann');
  expect((await request.error()).code).toBe('unauthorized');
});

it('answers what has begun before it shuts down', async () => {
  const app = await start();
  const ann = await app.connect('ann');
  const hold = holdNextNote(app);
  const sent = ann.send(note('in flight'));
  await hold.entered;
  const closed = app.sync.close();
  ann.post({ t: 'send', sends: [attempt(note('too late'))] });
  expect((await Client.inProcess(app.sync).error()).code).toBe('shutting-down');
  hold.release();
  await closed;
  expect([(await sent).status, (await ann.error()).code]).toEqual(['sent', 'shutting-down']);
  expect(await app.notes()).toEqual(['in flight']);
});
