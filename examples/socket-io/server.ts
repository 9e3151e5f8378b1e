/** An ordinary Socket.IO server. It imports nothing from tabpost. */
import { createServer } from 'node:http';
import { Server } from 'socket.io';
import { dataFile, listen, serveFiles } from '../shared/site.ts';
import { userOfToken } from '../shared/users.ts';
import { type ClientEvents, MAX_TEXT_LENGTH, type ServerEvents } from './events.ts';
import { cursorAfter, Notes } from './notes.ts';

const notes = new Notes(dataFile('socket-io.db'));
const http = createServer(
  serveFiles(import.meta.dirname, ['index.html', 'style.css', 'page.ts', 'worker.ts']),
);

const io = new Server<ClientEvents, ServerEvents>(http, {
  serveClient: false,
  // Browsers let any site open a WebSocket to this one.
  allowRequest: ({ headers: { origin, host } }, allow) => allow(null, !origin || origin === `http://${host}`),
});

io.use(({ handshake: { auth } }, next) => {
  const user = userOfToken(auth.token);
  if (!user) next(new Error('unauthorized'));
  else next(user === auth.account ? undefined : new Error('account-mismatch'));
});

io.on('connection', (socket) => {
  const { account, cursor } = socket.handshake.auth;
  // In the same task as the socket starts to get broadcasts, so no note falls between the two.
  socket.emit('notes', notes.since(cursor));

  socket.on('post', (post, reply) => {
    if (typeof reply !== 'function') return;
    const text = typeof post?.text === 'string' ? post.text.trim() : '';
    if (!text || text.length > MAX_TEXT_LENGTH || typeof post.randomId !== 'string') {
      return reply({ error: { code: 'invalid-note', message: `Write 1 to ${MAX_TEXT_LENGTH} characters.` } });
    }
    const { note, isNew } = notes.add(account, post.randomId, text);
    if (isNew) io.emit('notes', { notes: [note], cursor: cursorAfter(note) });
    reply({ id: note.id });
  });
});

const url = await listen(http, 3002);
console.log(`Open ${url} in two tabs, and ${url}?user=bob in a third.`);
