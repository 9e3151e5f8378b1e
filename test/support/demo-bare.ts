/** A bare app with real tokens, whose server runs in the test, so that any one request can be held or failed. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { FileStore } from '@tus/file-store';
import { build } from 'esbuild';
import { renderToString } from 'react-dom/server';
import { createChatModule, createSyncServer } from 'tabpost/server';
import { createFileModule } from 'tabpost/server/tus';
import { CHAT, page } from './demo-bare-page.ts';

export const CHUNK_BYTES = 1_000_000;
export const MAX_FILE_BYTES = 10_000_000;

const SOURCES = {
  '/page.js': `
    import { hydrateRoot } from 'react-dom/client';
    import { page } from './demo-bare-page.ts';
    window.root = hydrateRoot(document.getElementById('root'), page(new URLSearchParams(location.search).get('account')));`,
  '/worker.js': `
    import { tusUpload } from 'tabpost/tus';
    import { startWorker, webSocketTransport } from 'tabpost/worker';
    const upload = tusUpload({ url: '/files', chunkBytes: ${CHUNK_BYTES}, stallMs: STALL_MS });
    startWorker({ transport: webSocketTransport({ url: '/sync' }), upload });`,
};

async function bundle(contents: string) {
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    define: { 'process.env.NODE_ENV': '"development"' },
    write: false,
  });
  return outputFiles[0].text;
}

export async function startBareApp() {
  const directory = mkdtempSync(join(tmpdir(), 'tabpost-files-'));
  const database = new DatabaseSync(':memory:');
  const tokens = new Map<string, string>();
  const authenticate = ({ token, request }) =>
    tokens.get(token ?? request.headers.cookie?.replace('token=', ''));
  const files = createFileModule({ datastore: new FileStore({ directory }), maxFileBytes: MAX_FILE_BYTES });
  const chat = createChatModule({ checkFile: files.checkFile });
  const sync = await createSyncServer({ database, authenticate, modules: [chat, files] });
  const fileServer = files.serve({ sync, authenticate, canRead: chat.canReadMedia });
  await sync.transaction((tx) => chat.createChannel(tx, CHAT));
  const scripts = {};

  const app = {
    url: '',
    directory,
    sync,
    chat,
    files,
    fileServer,
    tokens,
    /** For workers that start from now on. */
    stallMs: 30_000,
    /** Runs before each request for a file, and may delay it. Returning `true` means that it has been dealt with. */
    intercept: (_request, _response): unknown => false,
    issueToken(account: string) {
      const token = randomUUID();
      tokens.set(token, account);
      return token;
    },
    join: (account: string) => sync.transaction((tx) => chat.join(tx, CHAT, account)),
    stored: async (account: string) =>
      (await sync.read((sql) => chat.history(sql, CHAT))).messages.filter(({ from }) => from === account),
    async open(context, account: string) {
      await app.join(account);
      const tab = await context.newPage();
      await tab.goto(`${app.url}/?account=${account}`);
      await tab.getByText('online, loaded').waitFor();
      return tab;
    },
    async close() {
      fileServer.close();
      await sync.close();
      server.close().closeAllConnections();
      database.close();
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, app.url);
    const account = searchParams.get('account');
    if (pathname.startsWith('/files')) {
      if ((await app.intercept(request, response)) !== true) fileServer.handle(request, response);
    } else if (pathname === '/token') {
      // As a real session does, it gives the same token until it is asked to refresh.
      const known =
        searchParams.get('refresh') === 'false' && [...tokens].find(([, owner]) => owner === account);
      response.end(known ? known[0] : app.issueToken(account));
    } else if (pathname in SOURCES) {
      scripts[pathname] ??= bundle(SOURCES[pathname]);
      response.setHeader('content-type', 'text/javascript');
      response.end(`globalThis.STALL_MS = ${app.stallMs};\n${await scripts[pathname]}`);
    } else {
      response.setHeader('content-type', 'text/html');
      response.end(
        `<div id="root">${renderToString(page(account))}</div><script type="module" src="/page.js"></script>`,
      );
    }
  });
  sync.attach(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  app.url = `http://127.0.0.1:${server.address().port}`;
  return app;
}
