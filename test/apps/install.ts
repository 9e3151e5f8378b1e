import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The real apps are large, so they are installed here on first use and not with the project. */
export default function install() {
  const cwd = import.meta.dirname;
  if (existsSync(join(cwd, 'node_modules/.package-lock.json'))) return;
  execSync('npm install --ignore-scripts --no-package-lock --no-audit --no-fund', { cwd, stdio: 'inherit' });
}
