/** The process behind `Backend`. It serves an app's pages and its API from one origin, so nobody pays for CORS. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Session } from 'node:inspector/promises';
import { join } from 'node:path';
import { expose } from 'comlink';
import { ipcEndpoint } from './ipc.ts';

const PAGE =
  '<!doctype html><title>bench</title><link rel="icon" href="data:,"><script type="module" src="/page.js"></script>';
/** Cached, as an app must be for it to start offline. */
const headersFor = (type: string) => ({ 'content-type': type, 'cache-control': 'max-age=3600' });

const [folder, dir] = process.argv.slice(2);
const { start } = await import(`../${folder}/server.ts`);
const { attach, handle, commands } = await start(dir);
const listeners = new Map();
const inspector = new Session();

function route(request, response) {
  const [path] = request.url.split('?');
  if (path === '/') return response.writeHead(200, headersFor('text/html')).end(PAGE);
  if (/^(\/[\w-]+)+\.js$/.test(path))
    return response.writeHead(200, headersFor('text/javascript')).end(readFileSync(join(dir, path)));
  return handle ? handle(request, response) : response.writeHead(404).end();
}

/** A port is an origin, so each run starts with empty browser storage against a server that is warm. */
async function listen() {
  const http = createServer({ keepAliveTimeout: 60_000 }, route);
  const listener = { sockets: new Set(), reachable: true };
  http.on('connection', (socket) => {
    if (!listener.reachable) return socket.resetAndDestroy();
    listener.sockets.add(socket);
    socket.on('close', () => listener.sockets.delete(socket));
  });
  attach?.(http);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  listeners.set(http.address().port, listener);
  return http.address().port;
}

function setReachable(port, reachable) {
  const listener = listeners.get(port);
  listener.reachable = reachable;
  if (!reachable) for (const socket of listener.sockets) socket.destroy();
}

inspector.connect();
expose(
  { ...commands, listen, setReachable, inspect: (method, params) => inspector.post(method, params) },
  ipcEndpoint(process),
);
process.on('disconnect', () => process.exit());
process.send('ready');
