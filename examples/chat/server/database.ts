import { join } from 'node:path';
import type { ServerOptions } from 'tabpost/server';

export interface Database {
  handle: ServerOptions['database'];
  close(): unknown;
}

/** PostgreSQL if there is a URL, and otherwise a SQLite file in the data directory. */
export async function openDatabase(dataDirectory: string, url: string | undefined): Promise<Database> {
  if (url) {
    const { Pool } = await import('pg');
    const pool = new Pool({ connectionString: url, connectionTimeoutMillis: 5000 });
    pool.on('error', (error) => console.error(`PostgreSQL: ${error.message}`));
    return { handle: pool, close: () => pool.end() };
  }
  const { DatabaseSync } = await import('node:sqlite');
  const sqlite = new DatabaseSync(join(dataDirectory, 'chat.db'));
  return { handle: sqlite, close: () => sqlite.close() };
}
