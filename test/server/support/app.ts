/** A small app on the real server, in this process. */
import { DatabaseSync } from 'node:sqlite';
import { onTestFinished, vi } from 'vitest';
import { createChatModule, createSyncServer } from '../../../src/server/index.ts';
import { Client } from './client.ts';

export const inMemory = () => new DatabaseSync(':memory:');

export const note = (text, to) => ({ type: 'note', text, to });

export const cursorOf = ({ pts, tag }) => ({ pts, tag });

/**
 * The operation `note` stores its text, publishes it to `to` or its sender, and then calls `app.afterNote`, where a
 * test can throw or wait.
 */
export async function startApp(database, { chat: chatOptions, ...options } = {}) {
  const app = {
    database,
    logs: [],
    metrics: [],
    outcomes: [],
    chat: createChatModule(chatOptions),
    afterNote() {},
  };
  const readNotes = async (sql) =>
    (await sql.all('SELECT text FROM notes ORDER BY n')).map((row) => row.text);
  const notes = {
    name: 'notes',
    migrations: ['CREATE TABLE notes (n BIGINT PRIMARY KEY, text TEXT NOT NULL)'],
    operations: {
      note: {
        locks: () => ['notes'],
        allow: (_, { text }) => text !== 'forbidden',
        async run(tx, { text, to }) {
          await tx.sql.run('INSERT INTO notes SELECT COALESCE(MAX(n), 0) + 1, ? FROM notes', [text]);
          tx.publish(to ?? { account: tx.account }, text);
          return (await app.afterNote(text, tx)) ?? { text };
        },
      },
    },
    queries: { notes: { allow: ({ account }) => account !== 'eve', run: ({ sql }) => readNotes(sql) } },
    snapshot: ({ sql, stream }) => (stream === 'account' ? readNotes(sql) : []),
  };
  const sync = await createSyncServer({
    database,
    authenticate: ({ token }) => token,
    modules: [app.chat, notes],
    log: (entry) => app.logs.push(entry),
    onMetric: (metric) => app.metrics.push(metric),
    onOutcome: (event) => app.outcomes.push(event),
    ...options,
  });
  onTestFinished(() => sync.close());

  return Object.assign(app, {
    sync,
    notes: () => sync.read(readNotes),
    async connect(account, hello) {
      const client = Client.inProcess(sync);
      await client.hello(account, hello);
      return client;
    },
    publish: (target, items) => sync.transaction((tx) => items.map((data) => tx.publish(target, data))),
    channel: (id, ...accounts) =>
      sync.transaction(async (tx) => {
        await app.chat.createChannel(tx, id);
        for (const account of accounts) await app.chat.join(tx, id, account);
      }),
  });
}

/** Makes the next `note` wait until released, after `first`. */
export function holdNextNote(app, first?) {
  const [entered, released] = [Promise.withResolvers(), Promise.withResolvers()];
  app.afterNote = async (_, tx) => {
    app.afterNote = () => {};
    await first?.(tx);
    entered.resolve(tx);
    return released.promise;
  };
  return { entered: entered.promise, release: released.resolve, fail: released.reject };
}

export function useFakeClock() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
}

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);
