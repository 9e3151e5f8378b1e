import { TabpostError } from '../../protocol/errors.ts';
import type { MigrationContext, Module } from '../handlers.ts';
import { rewriteLog } from '../streams/revisions.ts';
import type { Connection, Database } from './database.ts';

/** Any number will do, as long as every process uses it. */
const MIGRATION_LOCK = 0x746162706f73;

/** Brings each module's tables up to date in one transaction. Processes that start together take turns. */
export async function migrate(
  connection: Connection,
  dialect: Database['dialect'],
  modules: Module[],
): Promise<void> {
  if (dialect === 'postgres') await connection.script(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
  await connection.script(
    'CREATE TABLE IF NOT EXISTS tabpost_schema (name TEXT PRIMARY KEY, version BIGINT NOT NULL)',
  );
  const rows = await connection.all<{ name: string; version: number }>(
    'SELECT name, version FROM tabpost_schema',
  );
  const context: MigrationContext = { sql: connection, rewriteLog: (visit) => rewriteLog(connection, visit) };
  for (const { name, migrations = [] } of modules) {
    const version = rows.find((row) => row.name === name)?.version ?? 0;
    if (version === migrations.length) continue;
    if (version > migrations.length) {
      throw new TabpostError(
        'schema-too-new',
        `The database has version ${version} of "${name}", and this build knows ${migrations.length}. Run a newer build.`,
      );
    }
    for (const step of migrations.slice(version)) {
      if (typeof step === 'function') await step(context);
      else await connection.script(dialect === 'postgres' ? step.replaceAll(' WITHOUT ROWID', '') : step);
    }
    await connection.run(
      'INSERT INTO tabpost_schema VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET version = excluded.version',
      [name, migrations.length],
    );
  }
}
