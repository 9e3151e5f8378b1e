import { PassThrough } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { RejectError } from '../../../src/server/index.ts';
import { range, startApp } from '../support/app.ts';

const WAIT = { timeout: 10_000, interval: 10 };
const say = (body) => ({ type: 'chat.send', chat: 'room', body });
const stop = (id) => ({ type: 'chat.stop', chat: 'room', id });

/** The text that a client's signals add up to. They must have neither holes nor overlaps. */
function signalled(client) {
  return client.all('signal').reduce((text, { data }) => {
    expect(data.at).toBe(text.length);
    return text + data.text;
  }, '');
}

export function streaming(openDatabase) {
  describe('streamed messages', () => {
    /** Each of Ann's messages gets a reply, whose text the test writes to `source`. */
    async function start(afterReply = (_message, _tx) => {}) {
      const runs = [];
      const onMessage = async (message, tx) => {
        await app.chat.stream(tx, tx.chat, { from: 'bot', body: { text: '', model: 'm' } }, ({ signal }) => {
          runs.push({ signal, source: new PassThrough({ objectMode: true }) });
          return runs.at(-1).source;
        });
        await afterReply(message, tx);
      };
      const app = await startApp(await openDatabase(), { chat: { onMessage } });
      await app.channel('room', 'ann', 'bob');
      const [ann, bob] = [await app.connect('ann'), await app.connect('bob')];
      const reply = async () => (await app.sync.read((sql) => app.chat.history(sql, 'room'))).messages.at(-1);
      const begin = async (text) => {
        await ann.send(say('Tell me'));
        const { id } = await reply();
        const run = runs.at(-1);
        run.source.write(text);
        await expect
          .poll(async () => (await bob.query('chat.text', { chat: 'room', id })).value.text, WAIT)
          .toBe(text);
        return { id, ...run };
      };
      const leftovers = () =>
        app.sync.read((sql) =>
          sql.all('SELECT chat FROM tabpost_streaming UNION SELECT chat FROM tabpost_streamed_text'),
        );
      return { app, ann, bob, runs, reply, begin, leftovers };
    }

    it('grow by signals, and leave one row and two updates', async () => {
      const { app, ann, bob, reply, begin, leftovers } = await start();
      const { id, source, signal } = await begin('Once ');
      source.write('upon a time, \0 there was \ud83d');
      await bob.until(() => signalled(bob) === 'Once upon a time, \0 there was ');
      const rest = await bob.query('chat.text', { chat: 'room', id, at: 7 });
      expect(rest.value).toMatchObject({ at: 5, text: 'upon a time, \0 there was ' });
      source.end('\ude00');
      await app.chat.idle();

      const body = { text: 'Once upon a time, \0 there was 😀', model: 'm' };
      expect(await reply()).toEqual({
        id,
        position: 2,
        from: 'bot',
        sentAt: expect.any(Number),
        body,
        progress: 'finished',
      });
      const updates = await ann.untilUpdates('channel:room', 3);
      expect(updates.map(({ data, randomId }) => [data.type, randomId !== undefined])).toEqual([
        ['chat.message', true],
        ['chat.message', false],
        ['chat.edit', false],
      ]);
      expect(updates[2].data).toEqual({ type: 'chat.edit', chat: 'room', id, body, progress: 'finished' });
      expect(await leftovers()).toEqual([]);
      expect(signal.aborted).toBe(false);
    });

    it('never start for a transaction that is undone', async () => {
      const { app, ann, runs, reply, leftovers } = await start(() => {
        throw new RejectError('spam', 'No.');
      });
      expect(await ann.send(say('Buy'))).toMatchObject({ status: 'rejected', error: { code: 'spam' } });
      await app.chat.idle();
      expect([runs, await reply(), await leftovers()]).toEqual([[], undefined, []]);
    });

    it('are stopped only by the one who asked, with the text so far', async () => {
      const { app, ann, bob, reply, begin } = await start();
      const { id, source, signal } = await begin('So far');
      expect(await bob.send(stop(id))).toMatchObject({ status: 'rejected', error: { code: 'forbidden' } });
      expect(await ann.send(stop(id))).toMatchObject({ status: 'sent' });
      source.write(', and some more after the stop');
      await app.chat.idle();
      expect(signal.aborted).toBe(true);
      expect(await reply()).toMatchObject({ body: { text: 'So far' }, progress: 'stopped' });
      expect(signalled(bob)).toBe('So far');
      expect(await ann.send(stop(id))).toMatchObject({ status: 'sent' });
    });

    it.for([
      ['throws', (source) => source.destroy(new Error('The model is down.'))],
      ['yields something else than text', (source) => source.write({ delta: 'x' })],
      ['yields too much', (source) => source.write('x'.repeat(2 ** 20))],
    ])('break when the source %s', async ([, fail]) => {
      const { app, reply, begin, leftovers } = await start();
      fail((await begin('Half')).source);
      await app.chat.idle();
      expect(await reply()).toMatchObject({ body: { text: 'Half' }, progress: 'broken' });
      expect(app.logs.map(({ message }) => message)).toEqual(['A streamed message broke.']);
      expect(await leftovers()).toEqual([]);
    });

    it('break when the server closes, and its clients are told', async () => {
      const { app, bob, begin } = await start();
      const { signal } = await begin('Half');
      await app.sync.close();
      expect(bob.updates('channel:room').at(-1).data).toMatchObject({
        body: { text: 'Half' },
        progress: 'broken',
      });
      expect(signal.aborted).toBe(true);
    });

    it('break once their lease has run out, as soon as a reader asks', async () => {
      const { app, bob, reply, begin } = await start();
      const { id } = await begin('Half');
      await expect
        .poll(async () => {
          await app.sync.transaction((tx) => tx.sql.run('UPDATE tabpost_streaming SET expires_at = 1'));
          await bob.query('chat.text', { chat: 'room', id });
          return reply();
        }, WAIT)
        .toMatchObject({ body: { text: 'Half' }, progress: 'broken' });
    });

    it.for(['edit', 'delete'])("keep no text after a moderator's %s, during or after", async (verb) => {
      const { app, bob, begin, leftovers } = await start();
      const cursor = await bob.cursor('channel:room');
      const moderate = (id) =>
        app.sync.transaction((tx) => app.chat[verb](tx, 'room', id, { text: 'Removed' }));
      const ended = await begin('secret one');
      ended.source.end();
      await app.chat.idle();
      await moderate(ended.id);
      const open = await begin('secret two');
      await moderate(open.id);
      open.source.end('secret three');
      await app.chat.idle();

      const answers = [
        await bob.difference('channel:room', cursor),
        await bob.query('chat.history', { chat: 'room' }),
        await bob.query('chat.text', { chat: 'room', id: open.id }),
        await bob.query('chat.quotes', { chat: 'room', ids: [ended.id, open.id] }),
        await bob.query('chats.page'),
      ];
      expect(answers[0].type).toBe('difference');
      expect(answers[3].value.map(({ progress }) => progress)).toEqual(
        verb === 'edit' ? ['finished', 'stopped'] : [],
      );
      expect(JSON.stringify(answers)).not.toMatch(/secret|"error"/);
      expect(await leftovers()).toEqual([]);
    });

    it('are for members only, and at most 50 at once for an account', async () => {
      const { app, ann, begin } = await start();
      const { id } = await begin('Private');
      const eve = await app.connect('eve');
      for (const name of ['chat.text', 'chat.quotes'])
        expect((await eve.query(name, { chat: 'room', id, ids: [id] })).error.code).toBe('forbidden');
      expect((await eve.query('chats.page', { ids: ['room'] })).value.rows).toEqual([]);
      expect(eve.all('signal')).toEqual([]);

      for (const _ of range(49)) expect((await ann.send(say('More'))).status).toBe('sent');
      expect(await ann.send(say('More'))).toMatchObject({ status: 'retry', error: { code: 'busy' } });
      await ann.send(stop(id));
      expect((await ann.send(say('More'))).status).toBe('sent');
    });
  });
}
