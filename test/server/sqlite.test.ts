import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setImmediate as nextLoop } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { RejectError } from '../../src/server/index.ts';
import { SUITES } from './suites/index.ts';
import { processes, startProcess } from './suites/processes.ts';
import { cursorOf, holdNextNote, inMemory, note, range, startApp } from './support/app.ts';
import { attempt, Client } from './support/client.ts';

function temporaryDir() {
  const dir = mkdtempSync(join(tmpdir(), 'tabpost-sqlite-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

for (const suite of SUITES) suite(inMemory);
processes(() => ({ dir: temporaryDir() }));

describe('SQLite', () => {
  it('syncs every commit to disk by default', async () => {
    const database = new DatabaseSync(join(temporaryDir(), 'app.db'));
    database.exec('PRAGMA synchronous = OFF');
    await startApp(database);
    expect(database.prepare('PRAGMA synchronous').get()).toEqual({ synchronous: 2 });
  });

  it("undoes what a handler wrote through the app's own handle", async () => {
    const database = inMemory();
    const run = () => {
      database.exec("INSERT INTO notes VALUES (1, 'direct')");
      throw new RejectError('no', 'No.');
    };
    const app = await startApp(database, { operations: { direct: { allow: () => true, run } } });
    expect((await (await app.connect('ann')).send({ type: 'direct' })).status).toBe('rejected');
    expect(await app.notes()).toEqual([]);
  });

  it('keeps what the app writes on its handle while a handler waits and then rejects', async () => {
    const app = await startApp(inMemory());
    const hold = holdNextNote(app);
    const sent = (await app.connect('ann')).send(note('undone'));
    await hold.entered;
    await nextLoop();
    app.database.exec("INSERT INTO notes VALUES (7, 'of the app')");
    hold.fail(new RejectError('no', 'No.'));
    expect((await sent).status).toBe('rejected');
    expect(await app.notes()).toEqual(['of the app']);
  });

  it("fails the app's write, and does not undo it later, while a waiting handler has written on the handle", async () => {
    const app = await startApp(inMemory());
    const hold = holdNextNote(app, (tx) => tx.connection());
    const sent = (await app.connect('ann')).send(note('undone'));
    await hold.entered;
    await nextLoop();
    const write = () => app.database.exec("INSERT INTO notes VALUES (7, 'of the app')");
    expect(write).toThrow('readonly');
    hold.fail(new RejectError('no', 'No.'));
    await sent;
    write();
    expect(await app.notes()).toEqual(['of the app']);
  });

  it('serves reads while another process has the write lock, and sends once it lets go', async () => {
    const file = join(temporaryDir(), 'app.db');
    const app = await startApp(new DatabaseSync(file));
    const ann = await app.connect('ann');
    const other = new DatabaseSync(file);
    other.exec('BEGIN IMMEDIATE');
    const sent = ann.send(note('patient'));
    for (const _ of range(5)) expect((await (await app.connect('bob')).query('notes')).value).toEqual([]);
    other.exec('COMMIT');
    expect((await sent).status).toBe('sent');
  });

  it("obeys another process's disconnect", async () => {
    const file = join(temporaryDir(), 'app.db');
    const [app, script] = [await startApp(new DatabaseSync(file)), await startApp(new DatabaseSync(file))];
    const ann = await app.connect('ann');
    await script.sync.disconnect('ann');
    expect((await ann.error()).code).toBe('unauthorized');
  });

  it('never rejects a send because the disk is full', async () => {
    const app = await startApp(inMemory());
    const ann = await app.connect('ann');
    const send = attempt(note('x'.repeat(100_000)));
    app.database.exec('PRAGMA max_page_count = 1');
    for (const _ of range(8))
      expect(await ann.sendAll([send])).toMatchObject([{ error: { code: 'unavailable' } }]);
    app.database.exec('PRAGMA max_page_count = 10000');
    expect(await ann.sendAll([send])).toMatchObject([{ status: 'sent', at: { pts: 1 } }]);
  });

  it('resets a client that is ahead of a restored backup, even after the log has refilled', async () => {
    const server = await startProcess();
    const connect = async () => {
      const client = await Client.overWebSocket(server.socketUrl);
      await client.hello('ann');
      return client;
    };
    await server.post('general', 'bob', 1);
    await connect();
    await server.backUp();
    const before = await connect();
    const backedUp = await before.cursor('channel:general');
    await server.post('general', 'bob', 1);
    const [lost] = await before.untilUpdates('channel:general', 1);
    await server.restore();
    await server.post('general', 'bob', 5);
    const after = await connect();
    expect((await after.difference('channel:general', cursorOf(lost))).type).toBe('tooLong');
    expect((await after.difference('channel:general', backedUp)).updates).toHaveLength(5);
  });
});
