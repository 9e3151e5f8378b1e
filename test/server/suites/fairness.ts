import { describe, expect, it, vi } from 'vitest';
import { holdNextNote, note, range, startApp } from '../support/app.ts';
import { attempt, Client } from '../support/client.ts';

const MEGABYTE = 'x'.repeat(1_000_000);
const say = (body, chat = 'general') => ({ type: 'chat.send', chat, body });

export function fairness(openDatabase) {
  const start = async (options?) => startApp(await openDatabase(), options);

  describe('turns', () => {
    it("confirms one account's send long before another's earlier thousands", async () => {
      const app = await start();
      const [eve, ann] = [await app.connect('eve'), await app.connect('ann')];
      const flood = eve.sendAll(range(2000).map((n) => attempt(note(`${n}`))));
      await ann.send(note('of ann'));
      await flood;
      expect((await app.notes()).indexOf('of ann')).toBeLessThan(1001);
    });

    it("answers one account's query long before another's earlier ones, and lets timers run between them", async () => {
      const order = [];
      const run = ({ account }) => {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
        order.push(account);
      };
      const app = await start({ queries: { costly: { allow: () => true, run } } });
      const [ann, ...sockets] = await Promise.all(
        ['ann', 'eve', 'eve', 'eve'].map((account) => app.connect(account)),
      );
      const flood = sockets.flatMap((eve) => range(30).map(() => eve.query('costly')));
      await new Promise((resolve) => setTimeout(resolve, 1));
      await Promise.all([ann.query('costly'), ...flood]);
      expect(order.indexOf('ann')).toBeLessThan(20);
    });

    it("changes a reaction without writing its message's body again", async () => {
      const app = await start();
      await app.channel('general', 'ann');
      const ann = await app.connect('ann');
      const { id } = (await ann.send(say(MEGABYTE))).result;
      const trigger = 'CREATE TRIGGER frozen BEFORE UPDATE ON tabpost_messages';
      if (app.database.exec) app.database.exec(`${trigger} BEGIN SELECT RAISE(FAIL, 'no'); END`);
      else
        await app.database.query(`CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE division_by_zero; END'
        LANGUAGE plpgsql; ${trigger} EXECUTE FUNCTION refuse()`);
      for (const on of [true, false, true])
        expect((await ann.send({ type: 'chat.react', chat: 'general', id, emoji: '👍', on })).status).toBe(
          'sent',
        );
    });
  });

  describe('bounds', () => {
    it("drops a closed socket's sends that have not begun, and no other socket's", async () => {
      const app = await start();
      const [leaving, staying] = [await app.connect('ann'), await app.connect('ann')];
      const hold = holdNextNote(app);
      const sent = staying.sendAll([attempt(note('begun')), attempt(note('kept'))]);
      await hold.entered;
      leaving.post({ t: 'send', sends: range(7).map(() => attempt(note('dropped'))) });
      await expect.poll(() => app.sync.stats().queuedJobs, { timeout: 10_000 }).toBe(9);
      leaving.close();
      expect(app.sync.stats().queuedJobs).toBe(2);
      hold.release();
      await sent;
      expect(await app.notes()).toEqual(['begun', 'kept']);
    });

    it("refuses an account's and the process's sockets past their limits, and frees a closed one's place", async () => {
      const app = await start({ limits: { maxAccountSockets: 2, maxTotalSockets: 3 } });
      const [first] = [await app.connect('ann'), await app.connect('ann', { device: 'd' })];
      expect((await app.connect('ann')).greeting).toMatchObject({
        error: { code: 'too-many-sockets' },
        waitMs: 5000,
      });
      expect((await app.connect('ann', { device: 'd' })).greeting.t).toBe('welcome');
      await app.connect('bob');
      expect((await Client.inProcess(app.sync).error()).code).toBe('unavailable');
      first.close();
      expect((await app.connect('ann')).greeting.t).toBe('welcome');
    });

    it('closes enough of the sockets that one account does not read, and nobody else', async () => {
      const app = await start({ limits: { maxBufferedBytes: 2_000_000 } });
      const ann = await app.connect('ann');
      const cursor = await ann.cursor('account');
      await app.publish(
        { account: 'eve' },
        range(4).map(() => MEGABYTE),
      );
      const sockets = await Promise.all(range(20).map(() => app.connect('eve')));
      for (const eve of sockets) {
        const socket = Object.assign(eve.socket, { bufferedAmount: 0 });
        socket.send = ({ length }) => {
          socket.bufferedAmount += length;
        };
        for (const id of range(8)) eve.post({ t: 'difference', id, stream: 'account', cursor });
      }
      await expect
        .poll(() => sockets.filter(({ isClosed }) => !isClosed).length, { timeout: 20_000 })
        .toBeLessThanOrEqual(4);
      expect(app.metrics.filter(({ name }) => name === 'difference').length).toBeLessThan(45);
      expect((await ann.send(note('served'))).status).toBe('sent');
    });

    it('stops reading all sockets of an account whose frames are dense, and refuses a frame that is too dense', async () => {
      const app = await start();
      const [eve, other] = [await app.connect('eve'), await app.connect('eve')];
      other.socket.pause = vi.fn();
      const dense = () => attempt({ type: 'note', text: 'dense', list: Array(340_000).fill({}) });
      for (const _ of range(2)) eve.post({ t: 'send', sends: [dense()] });
      expect(other.socket.pause).toHaveBeenCalledOnce();
      await eve.ping();
      expect(await app.notes()).toEqual(['dense', 'dense']);
      eve.post({ t: 'send', sends: [dense(), dense()] });
      expect((await eve.error()).message).toContain('outside its string values');
    });

    it('refuses at the source what a client would have to refuse', async () => {
      const huge = MEGABYTE.repeat(68);
      const app = await start({ queries: { huge: { allow: () => true, run: () => huge } } });
      const ann = await app.connect('ann');
      await expect(app.publish({ account: 'ann' }, [huge])).rejects.toMatchObject({ code: 'data-too-large' });
      app.afterNote = () => huge;
      expect(await ann.send(note('a'))).toMatchObject({
        status: 'rejected',
        error: { code: 'data-too-large' },
      });
      expect((await ann.query('huge')).error.code).toBe('answer-too-large');
      expect([app.logs.length, ann.messages.join().length < 2000]).toEqual([1, true]);
    });

    it('pages the chat list, and gives only the most recent chats their last messages if those are large', async () => {
      const app = await start();
      await app.sync.transaction(async (tx) => {
        for (const n of range(450)) {
          await app.chat.createChannel(tx, `c${n}`);
          await app.chat.join(tx, `c${n}`, 'ann');
          await app.chat.post(tx, `c${n}`, { from: 'bot', body: 'x'.repeat(15_000) });
        }
      });
      const ann = await app.connect('ann');
      const { value: all } = await ann.query('chats.list');
      expect([new Set(all.map(({ id }) => id)).size, JSON.stringify(all).length < 4_500_000]).toEqual([
        450,
        true,
      ]);
      expect([Boolean(all[0].lastMessage), Boolean(all.at(-1).lastMessage)]).toEqual([true, false]);
      const { value: page } = await ann.query('chats.list', { offset: 440, limit: 5 });
      expect(page).toMatchObject(all.slice(440, 445).map(({ id }) => ({ id, unread: 1, lastMessage: {} })));
    });
  });
}
