import { describe, expect, it } from 'vitest';
import { directChatId } from '../../../src/server/index.ts';
import { cursorOf, range, startApp } from '../support/app.ts';
import { attempt, chain } from '../support/client.ts';

const chat = 'general';
const STREAM = 'channel:general';
const say = (body, fields?) => ({ type: 'chat.send', chat, body, ...fields });

/** Every value in every table that holds messages or updates. */
export function everythingStored(sync) {
  return sync.read(async (sql) => {
    const tables = ['log', 'messages', 'outcomes', 'subjects', 'reactions'];
    return JSON.stringify(
      await Promise.all(tables.map((table) => sql.all(`SELECT * FROM tabpost_${table}`))),
    );
  });
}

export function privacy(openDatabase) {
  async function start() {
    const app = await startApp(await openDatabase(), { chat: { canStartDirect: () => true } });
    await app.channel(chat, 'ann', 'bob');
    const [ann, bob] = await Promise.all([app.connect('ann'), app.connect('bob')]);
    return { app, ann, bob };
  }

  describe('privacy', () => {
    it.each([
      ['a channel', chat, STREAM],
      ['a direct chat', directChatId('ann', 'bob'), 'account'],
    ])(
      'keeps the earlier text of edited and deleted messages in %s out of the log',
      async (_, chat, stream) => {
        const { app, ann, bob } = await start();
        const away = await bob.cursor(stream);
        const bodies = ['secret 1', 'kept', 'secret 2'];
        const [edited, , deleted] = (
          await ann.sendAll(bodies.map((body) => attempt(say(body, { chat }))))
        ).map(({ result }) => result.id);
        await ann.send({ type: 'chat.edit', chat, id: edited, body: 'secret 3' });
        const changes = [
          { type: 'chat.edit', id: edited, body: 'secret 4' },
          { type: 'chat.edit', id: edited, body: 'final'.repeat(20_000) },
          { type: 'chat.edit', id: deleted, body: 'secret 5' },
          { type: 'chat.delete', id: deleted },
        ];
        await ann.sendAll(chain(changes.map((change) => attempt({ ...change, chat }))));

        expect(await everythingStored(app.sync)).not.toContain('secret');
        const { updates } = await bob.difference(stream, away);
        expect(updates.map(({ data }) => data.type.replace(/.*\./, '')).join(' ')).toBe(
          'message message retracted retracted retracted edit retracted delete',
        );
        expect(updates[0].data.message.body).toMatch(/^final/);
        // The cursors that live clients hold are as good as before, and the sender is still told of its sends.
        for (const [index, update] of (await bob.untilUpdates(stream, 8)).slice(0, -1).entries())
          expect((await bob.difference(stream, cursorOf(update))).updates).toEqual(updates.slice(index + 1));
        expect((await ann.difference(stream, away)).updates[2].result).toEqual({ id: deleted });
      },
    );

    it('gives a new member, and one who comes back, a snapshot in place of the log before the join', async () => {
      const { app, ann, bob } = await start();
      const origin = await ann.cursor(STREAM);
      await app.sync.transaction(async (tx) => {
        await app.chat.leave(tx, chat, 'bob');
        tx.publish({ channel: chat }, 'for those who were there');
        await app.chat.join(tx, chat, 'eve');
        await app.chat.join(tx, chat, 'bob');
        tx.publish({ channel: chat }, 'for all');
      });
      const [before] = await ann.untilUpdates(STREAM, 2);
      for (const client of [bob, await app.connect('eve')]) {
        expect((await client.difference(STREAM, origin)).type).toBe('tooLong');
        expect((await client.difference(STREAM, cursorOf(before))).updates).toMatchObject([
          { data: 'for all' },
        ]);
      }
    });

    it("ends every kind of access when tx.leave takes an account off a chat's stream", async () => {
      const { app, ann, bob } = await start();
      await app.sync.transaction((tx) => tx.leave('bob', chat));
      expect((await bob.send(say('still here?'))).error.code).toBe('forbidden');
      expect((await bob.query('chat.history', { chat })).error.code).toBe('forbidden');
      expect((await bob.query('chats.list')).value).toEqual([]);
      expect((await bob.untilUpdates('seq', 2))[1].data).toEqual({ type: 'chats.left', id: chat });
      bob.post({ t: 'signal', data: { type: 'chat.typing', chat } });
      await bob.ping();
      await ann.ping();
      expect(ann.all('signal')).toEqual([]);
    });

    it('tells a query where the streams that the account may read were in the state that it shows', async () => {
      const { app, ann } = await start();
      await app.channel('secret', 'bob');
      const reader = await app.connect('ann');
      const streams = ['account', STREAM, 'channel:secret', 'account:bob'];
      for (const n of range(15)) {
        const [, { value, at }] = await Promise.all([
          ann.send({ type: 'note', text: `${n}` }),
          reader.query('notes', null, streams),
        ]);
        expect(at).toEqual({ account: value.length, [STREAM]: 0 });
      }
      expect(await reader.query('notes')).not.toHaveProperty('at');
    });
  });
}
