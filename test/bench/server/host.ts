/**
 * One of the compared servers, as a child process. Each gives account `user<n>` the chat `chat<n / chatSize>`, stores
 * every message durably before it confirms, and pushes it to the chat's members.
 */
import { createServer } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

const { kind, dir, databaseUrl, accounts, chatSize } = JSON.parse(process.argv[2]);
const chatOf = (account) => `chat${Math.floor(account.slice(4) / chatSize)}`;
const http = createServer();

function openSqlite(schema) {
  const database = new DatabaseSync(join(dir, 'bench.db'));
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; ${schema}`);
  return { database, count: () => database.prepare('SELECT COUNT(*) AS n FROM messages').get().n };
}

const starters = {
  async ours() {
    const { createChatModule, createSyncServer } = await import('../../../src/server/index.ts');
    const database = databaseUrl
      ? new (await import('pg')).default.Pool({ connectionString: databaseUrl })
      : new DatabaseSync(join(dir, 'bench.db'));
    const chat = createChatModule();
    const sync = await createSyncServer({ database, authenticate: ({ token }) => token, modules: [chat] });
    const joins = Array.from({ length: accounts }, (_, n) =>
      sync.transaction(async (tx) => {
        if (n % chatSize === 0) await chat.createChannel(tx, chatOf(`user${n}`));
        await chat.join(tx, chatOf(`user${n}`), `user${n}`);
      }),
    );
    await Promise.all(joins);
    sync.attach(http);
    return () => sync.read(async (sql) => (await sql.all('SELECT COUNT(*) AS n FROM tabpost_messages'))[0].n);
  },

  /** Socket.IO, with one transaction per message that deduplicates it and gives it its place in the chat. */
  async peer() {
    const { Server } = await import('socket.io');
    const { database, count } = openSqlite(`
      CREATE TABLE messages (chat TEXT, position INTEGER, author TEXT, key TEXT, sent_at INTEGER, body TEXT,
        PRIMARY KEY (chat, position), UNIQUE (author, key))`);
    const [begin, commit, find, insert] = [
      'BEGIN IMMEDIATE',
      'COMMIT',
      'SELECT position FROM messages WHERE author = ? AND key = ?',
      `INSERT INTO messages VALUES (?, (SELECT COALESCE(MAX(position), 0) + 1 FROM messages WHERE chat = ?), ?, ?, ?, ?)
       RETURNING position`,
    ].map((text) => database.prepare(text));
    const io = new Server(http, { transports: ['websocket'], pingTimeout: 600_000 });
    io.on('connection', (socket) => {
      const from = socket.handshake.auth.token;
      socket.join(chatOf(from));
      socket.on('send', ({ randomId, payload: { chat, body } }, confirm) => {
        const sentAt = Date.now();
        begin.run();
        const repeat = find.get(from, randomId);
        const { position } = repeat ?? insert.get(chat, chat, from, randomId, sentAt, JSON.stringify(body));
        commit.run();
        if (!repeat) io.to(chat).emit('message', { position, from, sentAt, body });
        confirm({ position });
      });
    });
    return count;
  },

  /** Bare `ws`: appends whatever has arrived in one transaction, with no dedup, order or checks. */
  async floor() {
    const { WebSocketServer } = await import('ws');
    const { database, count } = openSqlite('CREATE TABLE messages (body TEXT)');
    const insert = database.prepare('INSERT INTO messages VALUES (?)');
    const members = new Map();
    const queue = [];
    function commit() {
      const frames = queue.splice(0);
      database.exec('BEGIN');
      for (const { sends } of frames) for (const { payload } of sends) insert.run(JSON.stringify(payload));
      database.exec('COMMIT');
      for (const { socket, chat, sends } of frames) {
        const pushed = JSON.stringify({ t: 'updates', updates: sends.map(({ payload }) => payload) });
        for (const member of members.get(chat)) member.send(pushed);
        socket.send(
          JSON.stringify({
            t: 'results',
            results: sends.map(({ randomId }) => ({ randomId, status: 'sent' })),
          }),
        );
      }
    }
    new WebSocketServer({ server: http }).on('connection', (socket) => {
      let chat;
      socket.on('message', (data) => {
        const { t, account, sends } = JSON.parse(data);
        if (t === 'hello') {
          chat = chatOf(account);
          if (!members.get(chat)?.push(socket)) members.set(chat, [socket]);
          socket.send('{"t":"welcome"}');
        } else if (queue.push({ socket, chat, sends }) === 1) setImmediate(commit);
      });
    });
    return count;
  },
};

const countMessages = await starters[kind]();
http.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () => process.send(http.address().port));

const commands = {
  countMessages,
  cpuMs() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  memory() {
    globalThis.gc();
    return process.memoryUsage();
  },
};
process.on('message', async (name) => process.send(await commands[name]()));
process.on('disconnect', () => process.exit());
