/** An app outside the checkout that has installed tabpost, as a user would. */
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { filesOf } from '../docs/samples.ts';

export { CHECKOUT } from '../docs/samples.ts';

/** Without what npm and vitest set for this run, such as the project's prefix and NODE_ENV. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(npm_(package|lifecycle|config_(local_prefix|allow))|NODE_ENV|NODE_OPTIONS|VITE|FORCE_COLOR)/.test(
          name,
        ),
    ),
  ),
  NO_COLOR: '1',
};

export const run = (cwd: string, command: string, ...args: string[]) => runWith({}, cwd, command, ...args);

export async function runWith(variables: object, cwd: string, command: string, ...args: string[]) {
  const options = {
    cwd,
    env: { ...env, ...variables },
    maxBuffer: 2 ** 26,
    shell: process.platform === 'win32' && command === 'npm',
  };
  const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export const startNode = (cwd: string, ...args: string[]) => spawn(process.execPath, args, { cwd, env });

/** In a process group of its own, so that its children can be killed with it. */
export const startNodeGroup = (variables: object, cwd: string, ...args: string[]) =>
  spawn(process.execPath, args, { cwd, env: { ...env, ...variables }, detached: true });

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return String(port);
}

export function writeFiles(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

export function install(folder: string, specs: string[], manifest = {}) {
  writeFiles(folder, { 'package.json': JSON.stringify({ private: true, ...manifest }) });
  return run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...specs);
}

export const quickStartFiles = (page?: string) => (page ? filesOf(page) : filesOf('README.md'));

/** One on PATH, or else npm's `node` package, installed into `folder`. */
export async function findNode20(folder: string) {
  const name = process.platform === 'win32' ? 'node.exe' : 'node';
  const found = (process.env.PATH ?? '')
    .split(delimiter)
    .map((directory) => join(directory, name))
    .find(
      (path) =>
        existsSync(path) && execFileSync(path, ['--version'], { encoding: 'utf8' }).startsWith('v20.'),
    );
  if (found) return found;
  await install(folder, ['node@20'], { allowScripts: { node: true } });
  return join(folder, 'node_modules/node/bin', name);
}
