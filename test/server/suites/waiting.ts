import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { holdNextNote, note, range, startApp } from '../support/app.ts';
import { attempt } from '../support/client.ts';

const say = (body) => ({ type: 'chat.send', chat: 'general', body });

/** Adds one to a counter that it reads, with `between` in the middle. It names no locks. */
export function counter(between) {
  return {
    name: 'counter',
    migrations: ['CREATE TABLE counter (n BIGINT); INSERT INTO counter VALUES (0)'],
    operations: {
      add: {
        allow: () => true,
        async run(tx) {
          const [{ n }] = await tx.sql.all('SELECT n FROM counter');
          await between(tx);
          await tx.sql.run('UPDATE counter SET n = ?', [n + 1]);
          return n + 1;
        },
      },
    },
  };
}

export function waiting(openDatabase) {
  describe('code that waits', () => {
    it('holds up nobody else, in three handlers and in twelve queries', async () => {
      const released = Promise.withResolvers();
      let waiters = 0;
      const run = async ({ sql }) => {
        await sql.all('SELECT 1');
        waiters += 1;
        await released.promise;
        return (await sql.all('SELECT 7 AS n'))[0].n;
      };
      const slow = { allow: () => true, run };
      const app = await startApp(await openDatabase(), { operations: { slow }, queries: { slow } });
      const clients = await Promise.all(range(12).map((n) => app.connect(`user${n}`)));
      const sends = clients.slice(0, 3).map((client) => client.send({ type: 'slow' }));
      const queries = clients.map((client) => client.query('slow'));
      await expect.poll(() => waiters, { timeout: 10_000 }).toBe(15);

      const ann = await app.connect('ann');
      expect((await ann.send(note('served'))).status).toBe('sent');
      expect((await ann.query('notes')).value).toEqual(['served']);
      released.resolve();
      expect((await Promise.all(sends)).map(({ result }) => result)).toEqual([7, 7, 7]);
      expect((await Promise.all(queries)).map(({ value }) => value)).toEqual(Array(12).fill(7));
      expect(waiters).toBe(15);
    });

    it("keeps its place in its account's order, and its writes", async () => {
      const app = await startApp(await openDatabase());
      await app.channel('general', 'ann', 'bob');
      const [ann, bob] = await Promise.all([app.connect('ann'), app.connect('bob')]);
      const hold = holdNextNote(app);
      const outcomes = ann.sendAll([attempt(note('first')), attempt(note('second'))]);
      await hold.entered;
      await bob.send(say('meanwhile'));
      expect(await app.notes()).toEqual([]);
      hold.release();
      await outcomes;
      expect(await app.notes()).toEqual(['first', 'second']);
    });

    it('runs again if what it has read changed meanwhile', async () => {
      const app = await startApp(await openDatabase(), { modules: [counter(() => sleep(10))] });
      const clients = await Promise.all(range(5).map((n) => app.connect(`user${n}`)));
      const outcomes = await Promise.all(clients.map((client) => client.send({ type: 'add' })));
      expect(outcomes.map(({ result }) => result).sort()).toEqual([1, 2, 3, 4, 5]);
    });

    it('sees one state throughout a query', async () => {
      const [entered, released] = [Promise.withResolvers(), Promise.withResolvers()];
      const count = async (sql) => (await sql.all('SELECT COUNT(*) AS n FROM notes'))[0].n;
      const run = async ({ sql }) => {
        const before = await count(sql);
        entered.resolve();
        await released.promise;
        return [before, await count(sql)];
      };
      const app = await startApp(await openDatabase(), { queries: { twice: { allow: () => true, run } } });
      const ann = await app.connect('ann');
      const answer = ann.query('twice', null, ['account']);
      await entered.promise;
      await ann.send(note('meanwhile'));
      released.resolve();
      const { value, at } = await answer;
      expect(value).toEqual([at.account, at.account]);
    });

    it("writes nothing through the driver's own object after its timeout", async () => {
      const app = await startApp(await openDatabase(), { limits: { handlerTimeoutMs: 1000 } });
      const ann = await app.connect('ann');
      let native;
      const hold = holdNextNote(app, async (tx) => {
        native = await tx.connection();
      });
      expect((await ann.send(note('hangs'))).error.code).toBe('internal');
      const write = "INSERT INTO notes VALUES (9, 'late')";
      expect(() => (native.query ? native.query(write) : native.exec(write))).toThrow('has ended');
      hold.release();
      expect(await app.notes()).toEqual([]);
    });
  });
}
