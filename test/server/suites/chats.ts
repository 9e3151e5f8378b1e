import { describe, expect, it } from 'vitest';
import { directChatId, RejectError } from '../../../src/server/index.ts';
import { note, range, startApp } from '../support/app.ts';
import { attempt, chain } from '../support/client.ts';

const chat = 'general';
const STREAM = 'channel:general';
const say = (body, fields) => ({ type: 'chat.send', chat, body, ...fields });
const history = async (client, params) => (await client.query('chat.history', { chat, ...params })).value;
const codeOf = async (outcome) => (await outcome).error?.code;
const file = (media) => ({ name: 'a.png', type: 'image/png', size: 3, media });

export function chats(openDatabase) {
  async function start(options) {
    const app = await startApp(await openDatabase(), { chat: options });
    await app.channel(chat, 'ann', 'bob');
    const [ann, bob, eve] = await Promise.all(['ann', 'bob', 'eve'].map((account) => app.connect(account)));
    return { app, ann, bob, eve };
  }

  describe('chats', () => {
    it('delivers messages, edits, reactions, read marks and deletes in order, and keeps their state', async () => {
      const { ann, bob } = await start();
      const { id } = (await ann.send(say('helo'))).result;
      const reply = (await bob.send(say('hi \0 \ud800', { replyTo: id }))).result;
      const mistake = (await ann.send(say('oops'))).result;
      await ann.send({ type: 'chat.edit', chat, id, body: 'hello' });
      for (const [emoji, on] of [
        ['👍', true],
        ['👍', true],
        ['🎉', true],
        ['🎉', false],
      ]) {
        await bob.send({ type: 'chat.react', chat, id, emoji, on });
      }
      for (const position of [99, 1]) await bob.send({ type: 'chat.read', chat, position });
      await ann.send({ type: 'chat.delete', chat, id: mistake.id });

      const kinds = (await bob.untilUpdates(STREAM, 9)).map(({ data }) => data.type.slice(5));
      expect(kinds.join(' ')).toBe('message message message edit react react react read delete');
      const page = await history(bob);
      expect(page).toMatchObject({ type: 'chat.page', stream: STREAM, more: false, reads: [['bob', 3]] });
      const sentAt = expect.any(Number);
      expect(page.messages).toEqual([
        {
          id,
          position: 1,
          from: 'ann',
          sentAt,
          body: 'hello',
          editedAt: sentAt,
          reactions: [{ emoji: '👍', users: ['bob'] }],
        },
        {
          id: reply.id,
          position: 2,
          from: 'bob',
          sentAt,
          body: 'hi \0 \ud800',
          replyTo: id,
          randomId: expect.any(String),
        },
      ]);
      expect(await bob.difference(STREAM)).toMatchObject({
        snapshot: [page],
        confirmed: [{ randomId: page.messages[1].randomId, result: reply }],
      });
    });

    it('lets only the author edit or delete, and only members do anything', async () => {
      const { app, ann, bob, eve } = await start();
      const { id } = (await ann.send(say('mine'))).result;
      const changes = [{ type: 'chat.edit', body: 'x' }, { type: 'chat.delete' }];
      for (const change of changes) expect(await codeOf(bob.send({ ...change, chat, id }))).toBe('forbidden');
      for (const payload of [
        ...changes,
        say('x'),
        { type: 'chat.react', emoji: 'x', on: true },
        { type: 'chat.read' },
      ]) {
        expect(await codeOf(eve.send({ ...payload, chat, id }))).toBe('forbidden');
      }
      expect(await codeOf(eve.query('chat.history', { chat }))).toBe('forbidden');
      await app.sync.transaction((tx) => app.chat.leave(tx, chat, 'ann'));
      expect(await codeOf(ann.send(say('still here?')))).toBe('forbidden');
      expect((await history(bob)).messages.map(({ body }) => body)).toEqual(['mine']);
    });

    it('names what is wrong with a bad operation', async () => {
      const { app, ann } = await start();
      const { id } = (await ann.send(say('one'))).result;
      const cases = [
        [say(undefined), 'invalid-payload'],
        [say('x', { chat: 7 }), 'invalid-payload'],
        [say('x', { chat: 'c'.repeat(256) }), 'invalid-payload'],
        [say('x', { chat: 'a\0' }), 'invalid-payload'],
        [say('x', { replyTo: {} }), 'invalid-payload'],
        [{ type: 'chat.react', chat, id, emoji: '', on: true }, 'invalid-payload'],
        [{ type: 'chat.read', chat, position: -1 }, 'invalid-payload'],
        [{ type: 'chat.edit', chat, body: 'x' }, 'not-found'],
        [{ type: 'chat.delete', chat, id: '1-otherone' }, 'not-found'],
        [{ type: 'chat.delete', chat, id }, undefined],
        [{ type: 'chat.delete', chat, id }, undefined],
        [{ type: 'chat.edit', chat, id, body: 'x' }, 'not-found'],
      ];
      for (const [payload, code] of cases)
        expect([payload, await codeOf(ann.send(payload))]).toEqual([payload, code]);
      expect(await codeOf(ann.query('chat.history', { chat, before: 'x' }))).toBe('invalid-params');
      expect(app.logs).toEqual([]);
    });

    it('keeps buffered messages when a later step of their batch is undone', async () => {
      const { app, ann } = await start();
      app.afterNote = async (_, tx) => {
        await app.chat.post(tx, chat, { from: 'bot', body: 'undone' });
        throw new RejectError('no', 'No.');
      };
      const payloads = [
        say('a'),
        say('b'),
        note('x'),
        say('c'),
        { type: 'chat.read', chat, position: 9 },
        say('d'),
      ];
      await ann.sendAll(chain(payloads.map((payload) => attempt(payload))));
      const { messages, reads } = await history(ann);
      expect(messages.map(({ position, body }) => position + body)).toEqual(['1a', '2b', '3c', '4d']);
      expect(reads).toEqual([['ann', 3]]);
    });

    it("gives each of a transaction's concurrent posts its own position", async () => {
      const { app, ann } = await start();
      const posting = app.sync.transaction((tx) =>
        Promise.all(
          range(5).flatMap((body) => [
            app.chat.post(tx, chat, { from: 'bot', body }),
            tx.sql.all('SELECT 1'),
          ]),
        ),
      );
      await Promise.all([posting, ann.send(say(5))]);
      expect((await history(ann)).messages.map(({ position, body }) => position - body)).toEqual(
        Array(6).fill(1),
      );
    });

    it('obeys a join or a leave from the middle of a batch, unless that is undone', async () => {
      const { app, eve } = await start();
      app.afterNote = async (text, tx) => {
        await app.chat[text === 'leave' ? 'leave' : 'join'](tx, chat, 'eve');
        if (text === 'undone') throw new RejectError('no', 'No.');
      };
      const payloads = [
        say(1),
        note('join'),
        say(2),
        note('leave'),
        say(3),
        note('undone'),
        say(4),
        note('join'),
        say(5),
      ];
      await eve.sendAll(payloads.map((payload) => attempt(payload)));
      expect((await history(eve)).messages.map(({ body }) => body)).toEqual([2, 5]);
    });

    it('pages back through history, and cuts a page of large messages', async () => {
      const { ann } = await start();
      await ann.sendAll(chain(range(120).map((n) => attempt(say(n)))));
      const newest = await history(ann, { limit: 70 });
      const older = await history(ann, { limit: 50, before: newest.messages[0].position });
      expect([...older.messages, ...newest.messages].map(({ body }) => body)).toEqual(range(120));
      expect([older.more, older.before, newest.more]).toEqual([false, 51, true]);

      await ann.sendAll(range(3).map(() => attempt(say('x'.repeat(400_000)))));
      expect(await history(ann, { limit: 50 })).toMatchObject({ messages: { length: 2 }, more: true });
    });

    it('gives a direct chat one id, and sends it to both accounts alone', async () => {
      const { app, ann, eve } = await start({ canStartDirect: (other) => other !== 'eve' });
      const other = await app.connect('b:%3A');
      const id = directChatId('b:%3A', 'ann');
      expect(id).toBe(directChatId('ann', 'b:%3A'));
      expect((await history(ann, { chat: id })).messages).toEqual([]);
      await ann.send(say('hi', { chat: id }));
      await other.send(say('hello', { chat: id }));
      for (const client of [ann, other]) {
        expect((await client.untilUpdates('account', 2)).map(({ data }) => data.message.body)).toEqual([
          'hi',
          'hello',
        ]);
        expect((await client.untilUpdates('seq', 1))[0].data.chat).toEqual({
          id,
          kind: 'direct',
          members: ['ann', 'b:%3A'],
        });
        expect((await client.difference('account')).snapshot).toMatchObject([
          { chat: id, stream: 'account' },
        ]);
      }
      expect(await codeOf(eve.send(say('x', { chat: id })))).toBe('forbidden');
      expect(await codeOf(eve.query('chat.history', { chat: id }))).toBe('forbidden');
      for (const refused of ['direct:ann:eve', 'direct:bob:ann', 'direct:ann:bob:cy', 'direct:ann:%62ob']) {
        expect(await codeOf(ann.send(say('x', { chat: refused })))).toBe('forbidden');
      }
    });

    it('refuses files and new direct chats by default', async () => {
      const { ann } = await start();
      expect(await codeOf(ann.send(say('x'), { files: [file('m')] }))).toBe('files-unsupported');
      expect(await codeOf(ann.send(say('x', { chat: 'direct:ann:bob' })))).toBe('forbidden');
    });

    it("asks the app about each body, an edit's too", async () => {
      const checkBody = (body, tx) => {
        if (body === 'rude') throw new RejectError('rude', `Not in ${tx.chat}, ${tx.account}.`);
      };
      const { ann } = await start({ checkBody });
      const [first, second] = await ann.sendAll([attempt(say('kind')), attempt(say('rude'))]);
      expect(second.error).toEqual({ code: 'rude', message: 'Not in general, ann.' });
      expect(await codeOf(ann.send({ type: 'chat.edit', chat, id: first.result.id, body: 'rude' }))).toBe(
        'rude',
      );
    });

    it('has expired media uploaded again, and lets members read it until the message is deleted', async () => {
      const { app, ann } = await start({ checkFile: ({ media }) => media === 'fresh' });
      const canRead = (account) => app.sync.read((sql) => app.chat.canReadMedia(sql, account, 'fresh'));
      const expired = await ann.send(say('photo'), { files: [file('old')] });
      expect(expired).toMatchObject({ status: 'retry', error: { code: 'media-expired' } });
      expect(await canRead('bob')).toBe(false);
      const { result } = await ann.send(say('photo'), {
        randomId: expired.randomId,
        files: [file('fresh'), file('fresh')],
      });
      expect([await canRead('bob'), await canRead('eve')]).toEqual([true, false]);
      await ann.send({ type: 'chat.delete', chat, id: result.id });
      expect(await canRead('bob')).toBe(false);
    });

    it('relays typing from a member to the other members only', async () => {
      const { ann, bob, eve } = await start();
      for (const client of [eve, ann]) {
        client.post({ t: 'signal', data: { type: 'chat.typing', chat, user: 'forged' } });
        await client.ping();
      }
      expect(bob.all('signal')).toEqual([{ t: 'signal', data: { type: 'chat.typing', chat, user: 'ann' } }]);
      expect([...ann.all('signal'), ...eve.all('signal')]).toEqual([]);
    });

    it("lists an account's chats, and tells it of each change on seq", async () => {
      const { app, ann, bob } = await start();
      await ann.sendAll(['one', 'two', 'three'].map((body) => attempt(say(body))));
      await bob.send({ type: 'chat.read', chat, position: 1 });
      await app.channel('quiet', 'bob');
      await app.sync.transaction((tx) => app.chat.renameChannel(tx, 'quiet', 'Quiet room'));
      const { value } = await bob.query('chats.list');
      expect(value).toMatchObject([
        { id: chat, kind: 'channel', lastMessage: { body: 'three' }, readPosition: 1, unread: 2 },
        { id: 'quiet', name: 'Quiet room', unread: 0 },
      ]);
      expect((await bob.difference('seq')).snapshot).toEqual([{ type: 'chats.list', chats: value }]);
      await app.sync.transaction((tx) => app.chat.leave(tx, 'quiet', 'bob'));
      const types = (await bob.untilUpdates('seq', 3)).map(({ data }) => data.type);
      expect(types).toEqual(['chats.joined', 'chats.renamed', 'chats.left']);
      await ann.send(say('x'.repeat(20_000)));
      expect((await bob.query('chats.list')).value).toEqual([
        { id: chat, kind: 'channel', name: chat, readPosition: 1, unread: 3 },
      ]);
    });
  });
}
