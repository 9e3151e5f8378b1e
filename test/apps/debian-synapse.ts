/** Unpacks Debian's Synapse, with its own Python and C library, into a folder. It needs no root and changes nothing else. */
import { execFileSync } from 'node:child_process';
import { existsSync, globSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
/** Debian's stable releases have no Synapse. */
const SOURCE = `deb [signed-by=${KEYRING}] http://deb.debian.org/debian sid main\n`;

/** Returns the program's path, or nothing if this is not Debian or the download fails. */
export function installDebianSynapse(folder: string) {
  const program = join(folder, 'synapse_homeserver');
  if (existsSync(program)) return program;
  if (!existsSync(KEYRING)) return undefined;
  mkdirSync(dirname(folder), { recursive: true });
  // Test files start side by side, so each works in a folder of its own, and the first to finish is kept.
  const work = mkdtempSync(`${folder}-`);
  try {
    unpack(work);
    if (!existsSync(program)) renameSync(join(work, 'root'), folder);
  } catch (error) {
    process.stderr.write(`Debian's Synapse could not be installed: ${error.message}\n`);
  }
  rmSync(work, { recursive: true, force: true });
  return existsSync(program) ? program : undefined;
}

function unpack(cwd: string) {
  const run = (command: string, ...args: string[]) =>
    execFileSync(command, args, { cwd, stdio: 'pipe', timeout: 600_000 });
  for (const path of ['lists/partial', 'archives/partial']) mkdirSync(join(cwd, path), { recursive: true });
  writeFileSync(join(cwd, 'sources.list'), SOURCE);
  writeFileSync(join(cwd, 'status'), '');
  const ownState = [
    `Dir::Etc::SourceList=${cwd}/sources.list`,
    'Dir::Etc::SourceParts=-',
    `Dir::State::Lists=${cwd}/lists`,
    `Dir::State::Status=${cwd}/status`,
    `Dir::Cache=${cwd}`,
  ].flatMap((option) => ['-o', option]);
  run('apt-get', ...ownState, 'update', '-qq');
  run(
    'apt-get',
    ...ownState,
    'install',
    '-yqq',
    '--download-only',
    '--no-install-recommends',
    'matrix-synapse',
  );
  for (const archive of globSync('archives/*.deb', { cwd })) run('dpkg', '-x', archive, 'root');

  const [loader] = globSync('usr/lib/*/ld-linux*', { cwd: join(cwd, 'root') });
  const script = `#!/bin/sh
root=$(dirname "$0")
export PYTHONHOME="$root/usr" PYTHONPATH="$root/usr/lib/python3/dist-packages"
exec "$root/${loader}" --library-path "$root/${dirname(loader)}" "$root/usr/bin/python3" -m synapse.app.homeserver "$@"
`;
  writeFileSync(join(cwd, 'root/synapse_homeserver'), script, { mode: 0o755 });
}
