import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import { findOnPath } from './browser.ts';
import { freePort, unprivilegedUser } from './postgres.ts';

/** Debian keeps it outside a user's PATH. */
const PGBOUNCER = findOnPath('pgbouncer') ?? ['/usr/sbin/pgbouncer'].find((path) => existsSync(path));

/** Whether PgBouncer is installed. If not, it says what is skipped, or throws when `CI` is set. */
export function hasPgBouncer(what: string) {
  if (PGBOUNCER) return true;
  const reason = 'PgBouncer is not installed. On Debian: apt-get install pgbouncer';
  if (process.env.CI) throw new Error(`CI must run ${what}, but ${reason}`);
  process.stderr.write(`Skipped ${what}: ${reason}\n`);
  return false;
}

/** Runs PgBouncer in transaction mode for one test, and returns the pooled URL of the database. */
export async function startPgBouncer(directUrl: string) {
  const url = new URL(directUrl);
  const folder = mkdtempSync(join(tmpdir(), 'tabpost-pgbouncer-'));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const settings = [
    '[databases]',
    `* = host=${url.hostname} port=${url.port} user=${url.username}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 3',
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'));
  const child = spawn(PGBOUNCER, ['pgbouncer.ini'], { ...unprivilegedUser(), cwd: folder, stdio: 'ignore' });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  });
  url.port = port;
  const connect = async () => {
    const client = new pg.Client(url.href);
    await client.connect();
    await client.end();
  };
  await vi.waitFor(connect, { timeout: 10_000, interval: 20 });
  return url.href;
}
