/** Builds the page with Vite, in memory, and serves it. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { build, defaultClientConditions } from 'vite';

const ROOT = join(import.meta.dirname, '../app');
const OFFLINE_WORKER = '/offline.js';
const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export async function buildSite(): Promise<(request: IncomingMessage, response: ServerResponse) => void> {
  // Vite and React choose their development builds by this, whatever the mode.
  process.env.NODE_ENV = 'production';
  const built = await build({
    root: ROOT,
    configFile: false,
    logLevel: 'error',
    // Inside this repository only: takes tabpost from its source, so that no build has to come first.
    resolve: { conditions: ['tabpost-source', ...defaultClientConditions] },
    worker: { format: 'es' },
    build: {
      write: false,
      reportCompressedSize: false,
      assetsInlineLimit: 0,
      rolldownOptions: {
        input: { page: join(ROOT, 'index.html'), offline: join(ROOT, 'offline.worker.ts') },
        output: {
          entryFileNames: ({ name }) => (name === 'offline' ? 'offline.js' : 'assets/[name]-[hash].js'),
        },
      },
    },
  });
  if (!('output' in built)) throw new Error('Vite did not make one bundle.');

  const files = new Map(
    built.output.map((file) => [`/${file.fileName}`, 'code' in file ? file.code : file.source]),
  );
  // The hashed names make the service worker's bytes change with each build, which is what updates it.
  const shell = [...files.keys()].filter((path) => path !== OFFLINE_WORKER).sort();
  files.set(OFFLINE_WORKER, `const SHELL = ${JSON.stringify(shell)};\n${files.get(OFFLINE_WORKER)}`);

  return (request, response) => {
    const wanted = request.url?.split('?')[0] ?? '/';
    const path = wanted === '/' ? '/index.html' : wanted;
    const body = files.get(path);
    if (body === undefined) return void response.writeHead(404).end('Not found');
    response.writeHead(200, {
      'content-type': TYPES[extname(path)] ?? 'application/octet-stream',
      'cache-control': path.startsWith('/assets/') ? 'max-age=31536000, immutable' : 'no-cache',
      'x-content-type-options': 'nosniff',
      'tabpost-demo': '1',
    });
    response.end(body);
  };
}
