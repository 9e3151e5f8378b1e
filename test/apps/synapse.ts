/** A throw-away Synapse on loopback, which contacts nothing. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findOnPath } from '../support/browser.ts';
import { installDebianSynapse } from './debian-synapse.ts';

const PACKAGE = 'matrix-synapse==1.160.0';
const VENV = join(import.meta.dirname, '.data/synapse');
const START_MS = 90_000;

/** `SYNAPSE_PATH`, else one on PATH, else Debian's or PyPI's, installed on first use. Failing that, it says what is skipped. */
export function findSynapse() {
  const found = process.env.SYNAPSE_PATH ?? findOnPath('synapse_homeserver');
  if (found) return resolve(found);
  const installed = join(VENV, 'bin/synapse_homeserver');
  if (existsSync(installed)) return installed;
  const unpacked = installDebianSynapse(join(import.meta.dirname, '.data/debian-synapse'));
  if (unpacked) return unpacked;
  const run = (command: string, ...args: string[]) =>
    spawnSync(command, args, { stdio: 'inherit', timeout: 600_000 }).status === 0;
  if (run('python3', '-m', 'venv', VENV) && run(join(VENV, 'bin/pip'), 'install', '-q', PACKAGE))
    return installed;
  rmSync(VENV, { recursive: true, force: true });
  process.stderr.write(
    `Skipped the Matrix tests: Synapse is not on PATH, and python3 could not install ${PACKAGE} in a venv. ` +
      'Install it, and set SYNAPSE_PATH to its synapse_homeserver.\n',
  );
  return undefined;
}

export async function startSynapse(program: string, more = {}) {
  const spare = createServer().listen(0, '127.0.0.1');
  await once(spare, 'listening');
  const { port } = spare.address();
  await once(spare.close(), 'close');

  const cwd = mkdtempSync(join(tmpdir(), 'tabpost-synapse-'));
  const unlimited = { per_second: 1000, burst_count: 1000 };
  const settings = {
    server_name: 'localhost',
    listeners: [{ type: 'http', port, bind_addresses: ['127.0.0.1'], resources: [{ names: ['client'] }] }],
    database: { name: 'sqlite3', args: { database: join(cwd, 'synapse.db') } },
    signing_key_path: join(cwd, 'signing.key'),
    federation_domain_whitelist: [],
    send_federation: false,
    trusted_key_servers: [],
    report_stats: false,
    url_preview_enabled: false,
    enable_registration: true,
    enable_registration_without_verification: true,
    rc_registration: unlimited,
    rc_login: { address: unlimited, account: unlimited },
    ...more,
  };
  // JSON is YAML.
  writeFileSync(join(cwd, 'settings.yaml'), JSON.stringify(settings));
  const child = spawn(program, ['-c', 'settings.yaml'], { cwd, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (chunk) => (log = (log + chunk).slice(-4000)));
  child.on('error', (error) => (log += error.message));
  const closed = new Promise((done) => child.on('close', done));
  async function stop() {
    child.kill('SIGKILL');
    await closed;
    rmSync(cwd, { recursive: true, force: true });
  }

  const url = `http://127.0.0.1:${port}`;
  const deadline = Date.now() + START_MS;
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`Synapse did not start:\n${log}`);
    }
    await sleep(200);
  }
  return { url, stop };
}
