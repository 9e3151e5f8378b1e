/** The storage of every server but tabpost's, with the settings that tabpost's uses. */
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

export function openDatabase(dir: string, schema: string) {
  const database = new DatabaseSync(join(dir, 'chat.db'));
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; ${schema}`);
  return database;
}

export function inTransaction(database: DatabaseSync, work) {
  database.exec('BEGIN IMMEDIATE');
  const result = work();
  database.exec('COMMIT');
  return result;
}

/** Messages that are deduplicated by an idempotency key, with one transaction for each. */
export function openMessages(dir: string) {
  const database = openDatabase(
    dir,
    'CREATE TABLE messages (position INTEGER PRIMARY KEY, key TEXT UNIQUE, chat TEXT, author TEXT, sent_at INT, text TEXT)',
  );
  const find = database.prepare('SELECT position FROM messages WHERE key = ?');
  const insert = database.prepare('INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?) RETURNING position');
  const list = database.prepare('SELECT text FROM messages WHERE chat = ? ORDER BY position');
  return {
    add: ({ key, chat, account, text }) =>
      inTransaction(database, () => find.get(key) ?? insert.get(key, chat, account, Date.now(), text)),
    commands: { join() {}, texts: (chat) => list.all(chat).map(({ text }) => text) },
  };
}
