/** The fixture is a database that release 0.1.0 wrote, as SQL, with what that release answered about it. */
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { createChatModule } from '../../../src/server/index.ts';
import { createFileModule } from '../../../src/server/tus.ts';
import { startApp } from '../support/app.ts';
import { everythingStored } from './privacy.ts';

const read = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8');
const before = JSON.parse(read('0.1.0.json'));
const STREAM = 'channel:general';

export function upgrade(openDatabase) {
  async function start() {
    const database = await openDatabase();
    if (database.exec) database.exec(read('0.1.0.sql'));
    else await database.query(read('0.1.0.sql').replaceAll(' WITHOUT ROWID', ''));
    const files = createFileModule({ datastore: {} });
    const app = await startApp(database, {
      modules: [createChatModule({ checkFile: files.checkFile }), files],
    });
    return { app, ann: await app.connect('ann'), bob: await app.connect('bob') };
  }

  describe('a database of release 0.1.0', () => {
    it('gives the same history, lists and answers to repeats', async () => {
      const { app, ann, bob } = await start();
      for (const { name, params, value } of before.queries)
        expect((await bob.query(name, params)).value).toEqual(value);
      for (const { attempt, outcome } of before.sends)
        expect((await ann.sendAll([attempt]))[0]).toMatchObject(outcome);
      const { request, response } = before.http;
      expect(await app.sync.idempotent(request, () => ({ status: 500 }))).toMatchObject(response);
      expect(await app.sync.read((sql) => app.chat.canReadMedia(sql, 'bob', before.media))).toBe(true);
      expect(app.logs).toEqual([]);
    });

    it('continues every cursor, without the earlier texts and without those who had left', async () => {
      const { app, bob } = await start();
      for (const [stream, { cursor, updates }] of Object.entries(before.streams)) {
        const expected = updates.map((update) =>
          JSON.stringify(update).includes('secret') ? { ...update, data: expect.anything() } : update,
        );
        expect((await bob.difference(stream, cursor)).updates).toEqual(expected);
      }
      expect(read('0.1.0.sql')).toContain('secret');
      expect(await everythingStored(app.sync)).not.toContain('secret');
      const left = await app.connect('eve');
      expect((await left.query('chat.history', { chat: 'general' })).error.code).toBe('forbidden');
    });

    it('lets its messages be changed and deleted like new ones', async () => {
      const { app, ann, bob } = await start();
      const chat = 'general';
      const [edited, withFile] = before.queries[0].value.messages;
      await ann.send({ type: 'chat.react', chat, id: edited.id, emoji: '👍', on: true });
      await ann.send({ type: 'chat.edit', chat, id: edited.id, body: 'newest' });
      await ann.send({ type: 'chat.delete', chat, id: withFile.id });
      expect((await bob.untilUpdates(STREAM, 3))[0].pts).toBe(before.streams[STREAM].updates.length + 1);
      expect((await bob.query('chat.history', { chat })).value.messages[0]).toMatchObject({
        body: 'newest',
        reactions: [{ emoji: '👍', users: ['bob', 'ann'] }],
      });
      const stored = await everythingStored(app.sync);
      for (const { body } of [edited, withFile]) expect(stored).not.toContain(body);
      const [upload] = await app.sync.read((sql) => sql.all('SELECT expires_at FROM tabpost_uploads'));
      expect(upload.expires_at).toBeGreaterThan(Date.now());
    });
  });
}
