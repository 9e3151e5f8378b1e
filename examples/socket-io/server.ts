/** An ordinary Socket.IO server. It imports nothing from tabpost. */
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, extname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { Server } from 'socket.io';
import { type ClientEvents, MAX_TEXT_LENGTH, type ServerEvents } from './events.ts';
import { cursorAfter, Notes } from './notes.ts';

const path = process.env.DATABASE ?? '.data/socket-io.db';
mkdirSync(dirname(path), { recursive: true });
const notes = new Notes(path);

const assets = buildSync({
  entryPoints: ['index.html', 'style.css', 'page.ts', 'worker.ts'].map((name) =>
    join(import.meta.dirname, name),
  ),
  bundle: true,
  write: false,
  outdir: 'public',
  format: 'esm',
  loader: { '.html': 'copy' },
  conditions: ['tabpost-source'],
}).outputFiles;

const http = createServer(({ url = '' }, response) => {
  const name = basename(url.replace(/\?.*/, '')) || 'index.html';
  const asset = assets.find((file) => basename(file.path) === name);
  if (asset) response.setHeader('content-type', `text/${extname(name).slice(1).replace('js', 'javascript')}`);
  response.writeHead(asset ? 200 : 404).end(asset?.contents);
});

const io = new Server<ClientEvents, ServerEvents>(http, {
  serveClient: false,
  // Browsers let any site open a WebSocket to this one.
  allowRequest: ({ headers: { origin, host } }, allow) => allow(null, !origin || origin === `http://${host}`),
});

io.use(({ handshake: { auth } }, next) => {
  // For trying it out only: the token is the account's name. Look up your session here.
  if (typeof auth.token !== 'string' || !/^\w{1,32}$/.test(auth.token)) next(new Error('unauthorized'));
  else next(auth.token === auth.account ? undefined : new Error('account-mismatch'));
});

io.on('connection', (socket) => {
  const { account, cursor } = socket.handshake.auth;
  // In the same task as the socket starts to get broadcasts, so no note falls between the two.
  socket.emit('notes', notes.since(cursor));

  socket.on('recent', (reply) => typeof reply === 'function' && reply(notes.recent()));
  socket.on('post', (post, reply) => {
    if (typeof reply !== 'function') return;
    const text = typeof post?.text === 'string' ? post.text.trim() : '';
    if (!text || text.length > MAX_TEXT_LENGTH || typeof post.randomId !== 'string') {
      return reply({ error: { code: 'invalid-note', message: `Write 1 to ${MAX_TEXT_LENGTH} characters.` } });
    }
    const { note, isNew } = notes.add(account, post.randomId, text);
    // Before the reply, so the note is on the page by the time its entry leaves the outbox.
    if (isNew) io.emit('notes', { notes: [note], cursor: cursorAfter(note) });
    reply({ id: note.id });
  });
});

http.listen(Number(process.env.PORT ?? 3002), '127.0.0.1', () => {
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/`;
  console.log(`Open ${url} in two tabs, and ${url}?user=bob in a third.`);
});
