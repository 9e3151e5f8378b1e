/** `npm start`: the page, the socket and the files, on one loopback port. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { startBackend } from './backend.ts';
import { readSettings } from './settings.ts';
import { buildSite } from './site.ts';

async function main(): Promise<void> {
  const settings = readSettings(process.env);
  mkdirSync(settings.dataDirectory, { recursive: true });
  const [backend, serveSite] = await Promise.all([startBackend(settings), buildSite()]);

  const server = createServer(async (request, response) => {
    try {
      if (!(await backend.handle(request, response))) serveSite(request, response);
    } catch (error) {
      console.error(error);
      response.writeHead(500).end();
    }
  });
  backend.sync.attach(server);
  await once(server.listen(settings.port, '127.0.0.1'), 'listening');

  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => backend.close().finally(() => process.exit()));
  }
  const address = server.address();
  const url = `http://127.0.0.1:${typeof address === 'object' ? address?.port : settings.port}/`;
  console.log(`The tabpost demo is at ${url}`);
  if (process.stdin.isTTY && process.stdout.isTTY && !process.env.CI) openBrowser(url);
}

function openBrowser(url: string): void {
  const openers: Record<string, string> = { darwin: 'open', win32: 'explorer' };
  const child = spawn(openers[process.platform] ?? 'xdg-open', [url], { stdio: 'ignore', detached: true });
  // The URL is on the screen, so a machine without a browser needs no complaint.
  child.on('error', () => undefined).unref();
}

main().catch((error: NodeJS.ErrnoException & { port?: number }) => {
  const reason =
    error.code === 'EADDRINUSE'
      ? `Port ${error.port} is taken. Stop what is using it, or choose another with PORT.`
      : error.message || error.code;
  console.error(`The demo could not start. ${reason}`);
  process.exit(1);
});
