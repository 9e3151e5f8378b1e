/** A to-do list as a REST API with Server-Sent Events. No WebSocket is involved. */
import { createServer } from 'node:http';
import { DatabaseSync } from 'node:sqlite';
import { createSyncServer } from 'tabpost/server';
import { dataFile, listen, serveFiles } from '../shared/site.ts';
import { serveApi, todosModule } from './api.ts';
import type { App } from './todos.ts';

const sync = await createSyncServer<App>({
  database: new DatabaseSync(dataFile('rest-sse.db')),
  authenticate: () => undefined,
  modules: [todosModule],
});
const servePage = serveFiles(import.meta.dirname, ['index.html', 'style.css', 'page.tsx', 'worker.ts']);

const server = createServer((request, response) => {
  if (request.url?.startsWith('/api/')) serveApi(sync, request, response);
  else servePage(request, response);
});
console.log(`Open ${await listen(server, 3001)} in two tabs.`);
