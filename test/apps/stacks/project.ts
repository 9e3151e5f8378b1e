/** Makes a user's project outside the checkout, with tabpost installed from the packed tarball. */
import { once } from 'node:events';
import { cpSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { CHECKOUT, run, runWith, startNodeGroup, writeFiles } from '../../package/consumer.ts';
import { printed } from '../../package/example.ts';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'tabpost-stacks-')));
let packing: Promise<string>;

export const removeProjects = () => rmSync(root, { recursive: true, force: true });

/** `next dev` serves from a child process. */
async function kill(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  process.kill(-child.pid, 'SIGKILL');
  await once(child, 'exit');
}

export class Project {
  folder = '';
  env: Record<string, string> = { NEXT_TELEMETRY_DISABLED: '1' };

  /** A copy of a folder of the checkout, with `files` added. */
  static async install(source: string, files: Record<string, string> = {}) {
    const project = new Project();
    project.folder = join(root, basename(source));
    const filter = (path) => !/^(node_modules|\.next)$/.test(basename(path));
    cpSync(join(CHECKOUT, source), project.folder, { recursive: true, filter });
    writeFiles(project.folder, files);
    packing ??= run(CHECKOUT, 'npm', 'pack', '--silent', '--pack-destination', root);
    const tarball = join(root, (await packing).trim());
    await project.run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball);
    return project;
  }

  run(command: string, ...args: string[]) {
    return runWith(this.env, this.folder, command, ...args);
  }

  /** Starts a Node program, waits until it prints `ready`, and gives a function that kills it. */
  async serve(ready: RegExp, ...args: string[]) {
    const child = startNodeGroup(this.env, this.folder, ...args);
    onTestFinished(() => kill(child));
    await printed(child, ready);
    return () => kill(child);
  }
}
