/** Stores each frame as one row, unread. */
import { WebSocketServer } from 'ws';
import { openDatabase } from '../sqlite.ts';

const POSTS_PER_ROW = 1000;

export function start(dir: string) {
  const database = openDatabase(
    dir,
    'CREATE TABLE batches (chat TEXT, json TEXT); CREATE INDEX chats ON batches (chat)',
  );
  const insert = database.prepare('INSERT INTO batches VALUES (?, ?)');
  const after = database.prepare('SELECT json FROM batches WHERE chat = ? ORDER BY rowid LIMIT -1 OFFSET ?');

  function serve(socket, request) {
    const query = new URLSearchParams(request.url.split('?')[1]);
    for (const { json } of after.iterate(query.get('chat'), Number(query.get('after'))))
      socket.send(json, { binary: true });
    socket.on('message', (json) => {
      insert.run(query.get('chat'), String(json));
      socket.send('ok');
    });
  }

  return {
    attach: (server) => new WebSocketServer({ server }).on('connection', serve),
    commands: {
      join() {},
      post(chat, texts) {
        for (let start = 0; start < texts.length; start += POSTS_PER_ROW)
          insert.run(chat, JSON.stringify(texts.slice(start, start + POSTS_PER_ROW)));
      },
      texts: (chat) => after.all(chat, 0).flatMap(({ json }) => JSON.parse(json)),
    },
  };
}
