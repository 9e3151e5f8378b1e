/** A to-do list as a REST API with Server-Sent Events. No WebSocket is involved. */
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { build } from 'esbuild';
import { createSyncServer } from 'tabpost/server';
import { serveApi, todosModule } from './api.ts';

const { PORT = '3001', DATABASE = '.data/rest-sse.db' } = process.env;
const TYPES: Record<string, string> = { html: 'text/html', js: 'text/javascript', css: 'text/css' };

mkdirSync(dirname(DATABASE), { recursive: true });
const sync = await createSyncServer({
  database: new DatabaseSync(DATABASE),
  authenticate: () => undefined,
  modules: [todosModule],
});

const { outputFiles } = await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ['index.html', 'style.css', 'app.tsx', 'worker.ts'],
  loader: { '.html': 'copy' },
  conditions: ['tabpost-source'],
  format: 'esm',
  outdir: 'public',
  bundle: true,
  minify: true,
  write: false,
});
const files = new Map(outputFiles.map(({ path, contents }) => [path.split(/[\\/]/).at(-1), contents]));

const server = createServer((request, response) => {
  const name = request.url?.split('?')[0]?.slice(1) || 'index.html';
  if (name.startsWith('api/')) return serveApi(sync, request, response);
  const type = TYPES[name.split('.')[1] ?? ''] ?? 'text/plain';
  response.writeHead(files.has(name) ? 200 : 404, { 'content-type': type }).end(files.get(name));
});
server.listen(Number(PORT), '127.0.0.1', () => {
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}/ in two tabs.`);
});
