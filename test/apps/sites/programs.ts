/** Runs a real app's programs on loopback, in a folder of their own. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import { freePort } from '../../support/postgres.ts';

export class Programs {
  readonly dir = mkdtempSync(join(tmpdir(), 'tabpost-app-'));
  readonly #stops = [];

  /** Fails with the command that installs what is missing. */
  need(path: string, packages: string) {
    if (!existsSync(path))
      throw new Error(`${path} is missing. On Debian: apt-get install --no-install-recommends ${packages}`);
  }

  async run(command: string, args: string[], env = {}) {
    const options = { cwd: this.dir, env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
    return (await promisify(execFile)(command, args, options)).stdout;
  }

  /** `args` gets a free port, which is returned once the program listens on it. */
  async serve(command: string, args: (port: number) => string[], env = {}) {
    const port = await freePort();
    // In a group of its own, since some fork their workers.
    const options = { cwd: this.dir, env: { ...process.env, ...env }, stdio: 'ignore', detached: true };
    const child = spawn(command, args(port), options);
    const exited = once(child, 'exit');
    this.atEnd(() => child.exitCode === null && process.kill(-child.pid) && exited);
    const knock = async () => {
      const socket = connect(port, '127.0.0.1');
      await once(socket, 'connect');
      socket.destroy();
    };
    await vi.waitFor(knock, { timeout: 120_000, interval: 100 });
    return port;
  }

  php(root: string, env = {}, ...settings: string[]) {
    const flags = ['opcache.enable_cli=1', ...settings].flatMap((setting) => ['-d', setting]);
    const args = (port) => [...flags, '-S', `127.0.0.1:${port}`, '-t', root];
    return this.serve('php', args, { PHP_CLI_SERVER_WORKERS: '3', ...env });
  }

  async listen(server) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.atEnd(() => server.close().closeAllConnections());
    return server.address().port;
  }

  atEnd(stop: () => unknown) {
    this.#stops.unshift(stop);
  }

  async stop() {
    for (const stop of this.#stops) await stop();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
