import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const BENCH = new URL('../', import.meta.url);
const readManifest = (url: URL) => (existsSync(url) ? JSON.parse(readFileSync(url, 'utf8')) : {});

/** The peers are no dependency of the project, so they are installed beside the benchmark when it needs them. */
export function installPeers() {
  const { dependencies } = readManifest(new URL('package.json', BENCH));
  const installed = Object.entries(dependencies).every(
    ([name, version]) =>
      readManifest(new URL(`node_modules/${name}/package.json`, BENCH)).version === version,
  );
  if (installed) return;
  execSync('npm ci --ignore-scripts --no-audit --no-fund', {
    cwd: BENCH,
    stdio: ['ignore', process.stderr, process.stderr],
  });
}
