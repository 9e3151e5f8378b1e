import { describe, expect, it } from 'vitest';
import { range, startApp } from '../support/app.ts';

export function chatList(openDatabase) {
  describe('the live chat list', () => {
    async function start(ids) {
      const app = await startApp(await openDatabase());
      await app.sync.transaction(async (tx) => {
        for (const id of ids) {
          await app.chat.createChannel(tx, id, { name: `The ${id}` });
          await app.chat.join(tx, id, 'ann');
        }
      });
      const post = (chat, from, body) =>
        app.sync.transaction((tx) => app.chat.post(tx, chat, { from, body }));
      return { app, post, ann: await app.connect('ann') };
    }

    it('comes in pages that hold each chat once, also among equal times and any script', async () => {
      const ids = [...range(20).map((n) => `c${n}`), 'Z', 'é', '😀', '\uffee', 'a b'];
      const { ann, post } = await start(ids);
      await post('c7', 'bob', 'hi');
      const listed = [];
      let after;
      do {
        const { value } = await ann.query('chats.page', { after, limit: 4 });
        listed.push(...value.rows.map(({ chat }) => chat.id));
        after = value.next;
      } while (after);
      expect(listed).toEqual(['c7', ...ids.filter((id) => id !== 'c7').sort()]);
    });

    it('gives what a client needs to follow a chat, and no large body', async () => {
      const { app, ann, post } = await start(['room']);
      const posted = [];
      for (const [from, body] of [
        ['bob', 1],
        ['bob', 2],
        ['ann', 3],
        ['bob', 'x'.repeat(50_000)],
        ['bob', 5],
      ])
        posted.push(await post('room', from, body));
      await ann.send({ type: 'chat.read', chat: 'room', position: 1 });
      const remove = () => app.sync.transaction((tx) => app.chat.delete(tx, 'room', posted[4].id));
      expect([await remove(), await remove()]).toEqual([true, false]);

      const { body: _, ...large } = posted[3];
      const chat = { id: 'room', kind: 'channel', name: 'The room' };
      expect((await ann.query('chats.page', { ids: ['room', 'other'] })).value).toEqual({
        rows: [{ chat, head: 5, recent: [posted[2], large], readPosition: 1, later: [2, -3, 4] }],
      });
      const ids = [...posted.slice(2).map(({ id }) => id), '1-0', 7];
      expect((await ann.query('chat.quotes', { chat: 'room', ids })).value).toEqual([posted[2], large]);
    });

    it.for([
      ['chats.page', { after: 'x' }],
      ['chats.page', { ids: range(101).map(String) }],
      ['chats.page', { limit: -1 }],
      ['chat.quotes', { chat: 'room', ids: range(101) }],
      ['chat.text', { chat: 'room', id: '1-a', at: 'end' }],
    ])('names what is wrong with %s, case %#', async ([name, params]) => {
      const { ann } = await start(['room']);
      expect((await ann.query(name, params)).error).toEqual({
        code: 'invalid-params',
        message: expect.stringContaining(name),
      });
    });
  });
}
