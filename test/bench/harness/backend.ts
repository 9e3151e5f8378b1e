import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { globSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { wrap } from 'comlink';
import { build } from 'esbuild';
import { compile } from 'svelte/compiler';
import { ipcEndpoint } from './ipc.ts';
import { removeDir, scratchDir } from './scratch.ts';

const fromBench = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const svelte = {
  name: 'svelte',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.svelte$/ }, ({ path }) => ({
      contents: compile(readFileSync(path, 'utf8'), {}).js.code,
    })),
};

/** An app's server, in a process of its own, with its database and its bundled pages in `dir`. */
export class Backend {
  readonly dir = scratchDir();
  /** The commands of backend-process.ts and of the app's server.ts. */
  remote;
  #child: ChildProcess;

  /** `app` is a folder with a page.ts, a server.ts, and any files that end in worker.ts or are in hooks/. */
  static async start(app: string) {
    const backend = new Backend();
    await build({
      entryPoints: globSync('{page,*worker,hooks/*}.ts', { cwd: fromBench(app) }).map((name) =>
        fromBench(`${app}/${name}`),
      ),
      outdir: backend.dir,
      bundle: true,
      format: 'esm',
      conditions: ['tabpost-source'],
      plugins: [svelte],
      define: { 'process.env.NODE_ENV': '"production"' },
    });
    const child = fork(fromBench('harness/backend-process.ts'), [app, backend.dir], {
      execArgv: ['--conditions=tabpost-source', '--disable-warning=ExperimentalWarning'],
      stdio: ['ignore', process.stderr, process.stderr, 'ipc'],
    });
    child.on('exit', (code, signal) => {
      if (!child.killed) throw new Error(`The server of ${app} exited with ${signal ?? code}.`);
    });
    await once(child, 'message');
    backend.#child = child;
    backend.remote = wrap(ipcEndpoint(child));
    return backend;
  }

  async stop() {
    this.#child.kill('SIGKILL');
    await once(this.#child, 'exit');
    removeDir(this.dir);
  }
}
