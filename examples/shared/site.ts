/** What the small examples need of a server, none of it particular to tabpost: their files, a data folder and a port. */
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import type { RequestListener, Server } from 'node:http';
import { basename, extname, join } from 'node:path';
import { buildSync } from 'esbuild';

const TYPES: Record<string, string> = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css' };

export const setting = (name: string): string | undefined => process.env[name]?.trim() || undefined;

export function exit(reason: string): never {
  console.error(`The example could not start. ${reason}`);
  process.exit(1);
}

/** Bundles the named files of `folder` in memory, with the service worker that keeps them. */
export function serveFiles(
  folder: string,
  names: string[],
  define: Record<string, string> = {},
): RequestListener {
  const { outputFiles } = buildSync({
    entryPoints: [...names.map((name) => join(folder, name)), join(import.meta.dirname, 'offline.js')],
    entryNames: '[name]',
    loader: { '.html': 'copy' },
    // Inside this repository only: takes tabpost from its source, so that no build has to come first.
    conditions: ['tabpost-source'],
    define,
    format: 'esm',
    outdir: 'public',
    bundle: true,
    minify: true,
    write: false,
  });
  const files = new Map(outputFiles.map(({ path, contents }) => [`/${basename(path)}`, contents]));
  return ({ url = '/' }, response) => {
    const path = url.replace(/\?.*/, '').replace(/^\/$/, '/index.html');
    const type = TYPES[extname(path)] ?? 'text/plain';
    response.writeHead(files.has(path) ? 200 : 404, { 'content-type': type }).end(files.get(path));
  };
}

/** The path of a file in `DATA_DIR`. */
export function dataFile(name: string): string {
  const folder = setting('DATA_DIR') ?? '.data';
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    exit(`DATA_DIR must be a folder that can be written to. ${error}`);
  }
  return join(folder, name);
}

/** Listens on loopback, at `PORT`, and returns the address. */
export async function listen(server: Server, defaultPort: number): Promise<string> {
  const port = Number(setting('PORT') ?? defaultPort);
  if (!Number.isInteger(port) || port < 0 || port > 65_535)
    exit(`PORT must be a whole number from 0 to 65535, not "${setting('PORT')}".`);
  await once(server.listen(port, '127.0.0.1'), 'listening').catch(({ code, message }) =>
    exit(
      code === 'EADDRINUSE'
        ? `Port ${port} is taken. Stop what is using it, or choose another with PORT.`
        : message,
    ),
  );
  const address = server.address();
  return `http://127.0.0.1:${typeof address === 'object' ? address?.port : port}/`;
}
