/** A throw-away PostgreSQL cluster on loopback, from the binaries installed on this machine. */
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN_ROOT = '/usr/lib/postgresql';

function output(command: string, ...args: string[]) {
  return spawnSync(command, args, { encoding: 'utf8' }).stdout?.trim() ?? '';
}

function findBinaries() {
  const versions = existsSync(DEBIAN_ROOT)
    ? readdirSync(DEBIAN_ROOT).sort((a, b) => Number(b) - Number(a))
    : [];
  const candidates = [
    ...(process.env.PATH ?? '').split(delimiter),
    output('pg_config', '--bindir'),
    ...versions.map((version) => join(DEBIAN_ROOT, version, 'bin')),
  ];
  return candidates.find(
    (dir) => dir && ['initdb', 'pg_ctl', 'postgres'].every((name) => existsSync(join(dir, name))),
  );
}

/** Whether PostgreSQL is installed. If not, it says what is skipped, or throws when `CI` is set. */
export function hasPostgres(what: string) {
  if (findBinaries()) return true;
  const reason = 'PostgreSQL is not installed. On Debian: apt-get install postgresql';
  if (process.env.CI) throw new Error(`CI must run ${what}, but ${reason}`);
  process.stderr.write(`Skipped ${what}: ${reason}\n`);
  return false;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export function unprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined;
  return { uid: +output('id', '-u', 'postgres'), gid: +output('id', '-g', 'postgres') };
}

/** Without `fsync`, commits survive a restart of PostgreSQL but not of the machine. Benchmarks turn it on. */
export async function startPostgres({ fsync = false } = {}) {
  const binaries = findBinaries();
  if (!binaries) throw new Error('PostgreSQL is not installed.');
  const dir = mkdtempSync(join(tmpdir(), 'tabpost-postgres-'));
  const user = unprivilegedUser();
  if (user) chownSync(dir, user.uid, user.gid);
  const run = (name: string, ...args: string[]) =>
    promisify(execFile)(join(binaries, name), ['-D', join(dir, 'data'), ...args], { ...user, cwd: dir });
  const control = (...args: string[]) => run('pg_ctl', '--wait', '--log', join(dir, 'log'), ...args);

  const port = await freePort();
  await run('initdb', '--username=postgres', '--auth=trust', '--encoding=UTF8', '--locale=C', '--no-sync');
  const settings = {
    port,
    fsync,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    deadlock_timeout: '100ms',
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = '${value}'\n`);
  appendFileSync(join(dir, 'data', 'postgresql.conf'), lines.join(''));
  await control('start');

  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  let schemas = 0;

  async function query(text: string) {
    const client = new pg.Client(url);
    await client.connect();
    try {
      return (await client.query(text)).rows;
    } finally {
      await client.end();
    }
  }

  return {
    url,
    query,
    /** A URL whose connections use a new, empty schema. */
    async freshUrl() {
      const schema = `test_${++schemas}`;
      await query(`CREATE SCHEMA ${schema}`);
      return `${url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`;
    },
    /** As after a crash: connections are cut, and the server recovers from its log. */
    restart: () => control('restart', '--mode=immediate'),
    async stop() {
      await control('stop', '--mode=immediate');
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
