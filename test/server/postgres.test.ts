import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { hasPgBouncer, startPgBouncer } from '../support/pgbouncer.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { SUITES } from './suites/index.ts';
import { processes, startProcess } from './suites/processes.ts';
import { counter } from './suites/waiting.ts';
import { holdNextNote, note, range, startApp, useFakeClock } from './support/app.ts';
import { attempt, Client } from './support/client.ts';
import { Device } from './support/device.ts';

const PATIENCE = { timeout: 20_000, interval: 20 };

describe.runIf(hasPostgres("the server's tests on PostgreSQL"))('PostgreSQL', () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  }, 60_000);
  afterAll(() => postgres?.stop());

  async function openPool(url?, options?) {
    const pool = new pg.Pool({ connectionString: url ?? (await postgres.freshUrl()), ...options });
    onTestFinished(() => pool.end());
    return pool;
  }

  /** Two servers that share nothing but the database. */
  async function startPair(options?) {
    const url = await postgres.freshUrl();
    return Promise.all([startApp(await openPool(url), options), startApp(await openPool(url), options)]);
  }

  const terminate = (where) =>
    postgres.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${where}`);
  const dropListeners = () => terminate("query LIKE 'LISTEN%'");

  for (const suite of SUITES) suite(openPool);
  processes(async () => ({ databaseUrl: await postgres.freshUrl() }));

  describe('an operation whose statement is slow', () => {
    /** Its statement waits for a lock that the test holds until `release`. */
    async function start() {
      const url = await postgres.freshUrl();
      const gate = await (await openPool(url)).connect();
      onTestFinished(() => gate.release(true));
      const key = 'hashtext(current_schema())';
      const run = ({ sql }) => sql.all(`SELECT pg_advisory_xact_lock_shared(${key})`).then(() => 'done');
      const operations = {
        slow: { locks: ({ name }) => [name], allow: () => true, run },
        alone: { allow: () => true, run: () => 'done' },
      };
      const app = await startApp(await openPool(url), { operations });
      const [ann, bob, eve] = await Promise.all(['ann', 'bob', 'eve'].map((name) => app.connect(name)));
      const waiting = `SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`;
      return {
        app,
        ann,
        bob,
        eve,
        hold: () => gate.query(`SELECT pg_advisory_lock(${key})`),
        begun: () => vi.waitUntil(async () => (await gate.query(waiting)).rowCount > 0, PATIENCE),
        release: () => gate.query(`SELECT pg_advisory_unlock(${key})`),
      };
    }

    it('holds up only its own account, those that name its locks, and those that name none', async () => {
      const { app, ann, bob, eve, hold, begun, release } = await start();
      await hold();
      const held = [eve.send({ type: 'slow', name: 'mine' })];
      await begun();
      held.push(eve.send(note('after')), bob.send({ type: 'alone' }));
      for (const text of ['one', 'two']) expect((await ann.send(note(text))).status).toBe('sent');
      expect(app.outcomes.map(({ account }) => account)).toEqual(['ann', 'ann']);
      await release();
      expect((await Promise.all(held)).map(({ status }) => status)).toEqual(['sent', 'sent', 'sent']);
      await expect.poll(app.notes, PATIENCE).toEqual(['one', 'two', 'after']);
    });

    it("shares no batch with another account's send the next time", async () => {
      const { ann, eve, hold, begun, release } = await start();
      await hold();
      const first = eve.send({ type: 'slow', name: 'mine' });
      await begun();
      await ann.send(note('one'));
      await new Promise((resolve) => setTimeout(resolve, 100));
      await release();
      await first;
      await new Promise((resolve) => setTimeout(resolve, 1500));

      await hold();
      const [second, other] = [eve.send({ type: 'slow', name: 'mine' }), ann.send(note('two'))];
      expect((await other).status).toBe('sent');
      await release();
      expect((await second).status).toBe('sent');
    });
  });

  it('runs a send once when two servers get it at the same time', async () => {
    const apps = await startPair();
    const clients = await Promise.all(apps.map((app) => app.connect('ann')));
    const sends = range(20).map((n) => attempt(note(`${n}`)));
    const outcomes = await Promise.all(clients.map((client) => client.sendAll(sends)));
    expect(outcomes.flat().filter(({ repeat }) => repeat)).toHaveLength(20);
    expect(await apps[0].notes()).toEqual(range(20).map(String));
  });

  it('carries joins, signals, disconnects and superseding to the other server', async () => {
    const [here, there] = await startPair();
    const ann = await here.connect('ann', { device: 'd', epoch: 2 });
    await there.channel('room', 'ann');
    await ann.untilUpdates('seq', 1);
    await there.publish({ channel: 'room' }, ['news']);
    await ann.untilUpdates('channel:room', 1);
    there.sync.signal({ channel: 'room' }, 'typing');
    expect((await ann.until(() => ann.all('signal')[0])).data).toBe('typing');

    const older = await there.connect('ann', { device: 'd', epoch: 1 });
    expect((await older.error()).code).toBe('superseded');
    expect(ann.isClosed).toBe(false);
    const newer = await there.connect('ann', { device: 'd', epoch: 3 });
    expect((await ann.error()).code).toBe('superseded');
    here.sync.disconnect('ann');
    expect((await newer.error()).code).toBe('unauthorized');
  });

  it('pushes nothing to a member that the other server removed, even before it hears of that', async () => {
    const [here, there] = await startPair();
    await here.channel('room', 'ann', 'bob');
    const [ann, bob] = await Promise.all([here.connect('ann'), here.connect('bob')]);
    await dropListeners();
    await there.sync.transaction((tx) => tx.leave('ann', 'room'));
    await here.publish({ channel: 'room' }, ['secret']);
    await bob.untilUpdates('channel:room', 1);
    expect(await ann.untilUpdates('seq', 1)).toMatchObject([
      { leave: 'channel:room' },
      { data: { type: 'chats.left' } },
    ]);
    expect(ann.updates('channel:room')).toEqual([]);
  });

  it('wakes the other server for more streams than one notification holds', async () => {
    const [here, there] = await startPair();
    const accounts = range(100).map((n) => `${'名'.repeat(200)}${n}`);
    const clients = await Promise.all(accounts.map((account) => here.connect(account)));
    await there.sync.transaction((tx) => accounts.map((account) => tx.publish({ account }, 'hi')));
    for (const client of clients) expect(await client.untilUpdates('account', 1)).toHaveLength(1);
  });

  it("pushes the other server's updates whatever their size and number", async () => {
    const [here, there] = await startPair();
    const ann = await here.connect('ann');
    const commits = [['small'], ['x'.repeat(100_000)], ['small again'], range(5000)];
    await dropListeners();
    for (const items of commits) {
      await there.publish({ account: 'ann' }, items);
      if (items[0] === 'small again') await ann.untilUpdates('account', 3);
    }
    expect((await ann.untilUpdates('account', 5003)).map(({ data }) => data)).toEqual(commits.flat());
  });

  it('runs a transaction again when it loses a deadlock', async () => {
    const apps = await startPair();
    const holding = [Promise.withResolvers(), Promise.withResolvers()];
    let runs = 0;
    const transactions = apps.map((app, n) =>
      app.sync.transaction(
        async (tx) => {
          runs += 1;
          await tx.connection();
          await tx.lock(`lock ${n}`);
          holding[n].resolve();
          await holding[1 - n].promise;
          await tx.lock(`lock ${1 - n}`);
          tx.publish({ account: 'ann' }, n);
        },
        { locks: [] },
      ),
    );
    await Promise.all(transactions);
    expect(runs).toBeGreaterThan(2);
    expect((await apps[0].sync.difference('ann', 'account')).cursor.pts).toBe(2);
  });

  it('asks for a retry when its connection is cut in mid-transaction', async () => {
    const app = await startApp(await openPool());
    const ann = await app.connect('ann');
    const hold = holdNextNote(app, (tx) => tx.connection());
    const send = attempt(note('one'));
    const first = ann.sendAll([send]);
    await hold.entered;
    await postgres.query(
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state = 'idle in transaction'",
    );
    hold.release();
    expect(await first).toMatchObject([{ status: 'retry', error: { code: 'unavailable' } }]);
    expect(await ann.sendAll([send])).toMatchObject([{ status: 'sent' }]);
    expect(await app.notes()).toEqual(['one']);
  });

  it('gives up on a connection that does not answer, and goes on with another', async () => {
    const pool = await openPool();
    const app = await startApp(pool);
    const ann = await app.connect('ann');
    const blocker = await pool.connect();
    await blocker.query('BEGIN; LOCK tabpost_locks');
    useFakeClock();
    const send = attempt(note('one'));
    const first = ann.sendAll([send]);
    while ((await blocker.query('SELECT 1 FROM pg_locks WHERE NOT granted')).rowCount === 0);
    await vi.advanceTimersByTimeAsync(30_000);
    expect(await first).toMatchObject([{ status: 'retry', error: { code: 'unavailable' } }]);
    blocker.release(true);
    expect(await ann.sendAll([send])).toMatchObject([{ status: 'sent' }]);
  });

  it('loses no update of a handler that reads and then writes, in two servers and without locks', async () => {
    const apps = await startPair({ modules: [counter((tx) => tx.sql.all('SELECT pg_sleep(0.02)'))] });
    const clients = await Promise.all(apps.map((app, n) => app.connect(`user${n}`)));
    const outcomes = await Promise.all(
      clients.map((client) => client.sendAll(range(4).map(() => attempt({ type: 'add' })))),
    );
    expect(
      outcomes
        .flat()
        .map(({ result }) => result)
        .sort(),
    ).toEqual(range(8, 1));
  });

  it('obeys a disconnect that was made while LISTEN was down', async () => {
    const [here, there] = await startPair();
    const ann = await here.connect('ann');
    await dropListeners();
    await there.sync.disconnect('ann');
    expect((await ann.error()).code).toBe('unauthorized');
  });

  it('runs nothing twice when a commit outlasts query_timeout', async () => {
    const url = await postgres.freshUrl();
    const patient = await startApp(await openPool(url));
    await patient.sync.transaction((tx) =>
      tx.sql.run(`CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON notes DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle()`),
    );
    const app = await startApp(await openPool(url, { query_timeout: 1000 }));
    const writing = app.sync.transaction((tx) =>
      tx.sql.run("INSERT INTO notes SELECT COUNT(*) + 1, 'own' FROM notes"),
    );
    await expect(writing).rejects.toMatchObject({ code: 'commit-unknown' });
    await expect.poll(app.notes, PATIENCE).toEqual(['own']);

    const send = attempt(note('sent'));
    expect(await (await app.connect('ann')).sendAll([send])).toMatchObject([
      { status: 'retry', unsent: false },
    ]);
    expect(await (await patient.connect('ann')).sendAll([send])).toMatchObject([
      { status: 'sent', repeat: true },
    ]);
    expect(await app.notes()).toEqual(['own', 'sent']);
  });

  it('never rejects a send whose statement times out behind a lock', async () => {
    const url = await postgres.freshUrl();
    const pool = await openPool(url);
    await startApp(pool);
    const app = await startApp(await openPool(url, { statement_timeout: 500 }), {
      limits: { maxHandlerFailures: 1 },
    });
    const ann = await app.connect('ann');
    const blocker = await pool.connect();
    await blocker.query('BEGIN; LOCK notes');
    const send = attempt(note('one'));
    for (const _ of range(2))
      expect(await ann.sendAll([send])).toMatchObject([{ error: { code: 'unavailable' } }]);
    await blocker.query('COMMIT');
    blocker.release();
    expect(await ann.sendAll([send])).toMatchObject([{ status: 'sent' }]);
  });

  it('serves others while slow statements take all the connections that one account may have', async () => {
    const blocked = {
      allow: () => true,
      run: ({ sql }) => sql.all('SELECT pg_advisory_xact_lock_shared(7)'),
    };
    const pool = await openPool();
    const app = await startApp(pool, { queries: { blocked } });
    const blocker = await pool.connect();
    await blocker.query('BEGIN; SELECT pg_advisory_xact_lock(7)');
    const sockets = await Promise.all(range(12).map(() => app.connect('eve')));
    const answers = sockets.map((eve) => eve.query('blocked'));
    const ann = await app.connect('ann');
    expect((await ann.send(note('served'))).status).toBe('sent');
    expect((await ann.query('notes')).value).toEqual(['served']);
    await blocker.query('COMMIT');
    blocker.release();
    expect((await Promise.all(answers)).filter(({ error }) => error)).toEqual([]);
  });

  it('keeps nothing of its locks', async () => {
    const app = await startApp(await openPool());
    const eve = await app.connect('eve');
    await eve.sendAll(range(50).map((n) => attempt({ type: 'chat.send', chat: `made up ${n}`, body: 'x' })));
    expect(await app.sync.read((sql) => sql.all('SELECT * FROM tabpost_locks'))).toEqual([]);
  });

  describe.runIf(hasPgBouncer('the tests behind a pooler'))('behind PgBouncer in transaction mode', () => {
    async function startPooled(listensDirectly) {
      const name = `pooled_${listensDirectly}`;
      await postgres.query(`CREATE DATABASE ${name}`);
      const directUrl = postgres.url.replace(/postgres$/, name);
      const pooledUrl = await startPgBouncer(directUrl);
      const listenOn = listensDirectly ? await openPool(directUrl) : undefined;
      const start = async () => startApp(await openPool(pooledUrl), { listenOn });
      const [here, there] = await Promise.all([start(), start()]);
      await here.channel('general', 'ann', 'bob');
      return { here, there, ann: await here.connect('ann'), bob: await there.connect('bob') };
    }

    it('carries updates and disconnects across servers, and says in the log what it cannot', async () => {
      const { here, there, ann, bob } = await startPooled(false);
      await expect
        .poll(() => here.logs, PATIENCE)
        .toMatchObject([{ message: expect.stringContaining('listenOn') }]);
      for (const n of range(3)) {
        await bob.send({ type: 'chat.send', chat: 'general', body: n });
        expect((await ann.untilUpdates('channel:general', n + 1))[n].data.message.body).toBe(n);
      }
      await there.sync.disconnect('ann');
      expect((await ann.error()).code).toBe('unauthorized');
    });

    it('carries signals too with listenOn', async () => {
      const { here, ann, bob } = await startPooled(true);
      bob.post({ t: 'signal', data: { type: 'chat.typing', chat: 'general' } });
      expect((await ann.until(() => ann.all('signal')[0])).data.user).toBe('bob');
      expect(here.logs).toEqual([]);
    });
  });

  it('commits durably where the database would not, and keeps a quoted question mark', async () => {
    const url = (await postgres.freshUrl()) + encodeURIComponent(' -c synchronous_commit=off');
    const app = await startApp(await openPool(url));
    const select = "SELECT current_setting('synchronous_commit') AS setting, 'why?' || ? AS text";
    expect(await app.sync.transaction((tx) => tx.sql.all(select, ['!']))).toEqual([
      { setting: 'on', text: 'why?!' },
    ]);
  });

  it('loses, doubles and reorders nothing across three processes, through a kill, a restart and a dropped LISTEN', async () => {
    const databaseUrl = await postgres.freshUrl();
    const servers = await Promise.all(range(3).map(() => startProcess({ databaseUrl })));
    // An account joins at its first hello, and is given the log from there on.
    let origin;
    for (const n of range(6)) {
      const scout = await Client.overWebSocket(servers[0].socketUrl);
      await scout.hello(`user${n}`);
      origin = await scout.cursor('channel:general');
      scout.close();
    }
    const devices = range(6).map((n) => new Device(`user${n}`, origin));
    onTestFinished(() => devices.map((device) => device.stop()));
    for (const [n, device] of devices.entries()) device.run(servers, n);
    async function progress() {
      const goals = devices.map(({ sent, seen }) => [sent + 30, seen.length + 100]);
      const isReached = ({ sent, seen }, n) => sent >= goals[n][0] && seen.length >= goals[n][1];
      await expect.poll(() => devices.every(isReached), PATIENCE).toBe(true);
    }

    await progress();
    await servers[0].kill();
    await progress();
    await servers[0].start();
    await postgres.restart();
    await progress();
    await expect.poll(async () => (await dropListeners()).length, PATIENCE).toBeGreaterThan(0);
    await progress();
    await servers[1].kill('SIGTERM');
    await progress();
    // The last updates are announced to nobody, and must still arrive.
    await dropListeners();
    for (const device of devices) device.isSending = false;
    await expect.poll(() => devices.every((device) => device.isDrained), PATIENCE).toBe(true);

    const stored = await servers[2].texts();
    await expect
      .poll(() => devices.map(({ seen }) => seen.length), PATIENCE)
      .toEqual(Array(6).fill(stored.length));
    for (const [n, device] of devices.entries()) {
      expect(device.faults).toEqual([]);
      expect(device.seen).toEqual(stored);
      expect(stored.filter((text) => text.startsWith(`user${n} `))).toEqual(
        range(device.sent).map((i) => `user${n} ${i}`),
      );
    }
  }, 90_000);
});
