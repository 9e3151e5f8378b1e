/** Replicache's per-space version strategy, with a chat as the space, and one transaction for a whole push. */
import { json } from 'node:stream/consumers';
import { WebSocketServer } from 'ws';
import { inTransaction, openDatabase } from '../sqlite.ts';

const SCHEMA = `
  CREATE TABLE messages (chat TEXT, version INT, id TEXT, message TEXT, PRIMARY KEY (chat, version));
  CREATE TABLE clients (id TEXT PRIMARY KEY, client_group TEXT, last_mutation INT, version INT);`;

const queryOf = (request) => Object.fromEntries(new URLSearchParams(request.url.split('?')[1]));

export function start(dir: string) {
  const database = openDatabase(dir, SCHEMA);
  const newest = database.prepare('SELECT COALESCE(MAX(version), 0) AS version FROM messages WHERE chat = ?');
  const insert = database.prepare('INSERT INTO messages VALUES (?, ?, ?, ?)');
  const after = database.prepare(
    'SELECT id, message FROM messages WHERE chat = ? AND version > ? ORDER BY version',
  );
  const findClient = database.prepare('SELECT last_mutation FROM clients WHERE id = ?');
  const saveClient = database.prepare('INSERT OR REPLACE INTO clients VALUES (?, ?, ?, ?)');
  const changedClients = database.prepare(
    'SELECT id, last_mutation FROM clients WHERE client_group = ? AND version > ?',
  );
  const listeners = new Map();

  function append(chat, messages) {
    let { version } = newest.get(chat);
    for (const message of messages) {
      version += 1;
      insert.run(
        chat,
        version,
        message.id,
        JSON.stringify({ ...message, position: version, sentAt: Date.now() }),
      );
    }
    return version;
  }

  /** The group that pushed pulls by itself. A poke would only make it pull twice. */
  function poke(chat, exceptGroup?) {
    for (const [socket, listener] of listeners)
      if (listener.chat === chat && listener.group !== exceptGroup) socket.send('poke');
  }

  function push(chat, { clientGroupID, mutations }) {
    inTransaction(database, () => {
      for (const [client, own] of Map.groupBy(mutations, ({ clientID }) => clientID)) {
        const last = findClient.get(client)?.last_mutation ?? 0;
        const fresh = own.filter(({ id }) => id > last);
        if (fresh.length === 0) continue;
        const version = append(
          chat,
          fresh.map(({ args }) => args),
        );
        saveClient.run(client, clientGroupID, fresh.at(-1).id, version);
      }
    });
    poke(chat, clientGroupID);
    return '{}';
  }

  /** The stored JSON goes out as it is, as it does from tabpost's log. */
  function pull(chat, { clientGroupID, cookie }) {
    const patch = after
      .all(chat, cookie ?? 0)
      .map(({ id, message }) => `{"op":"put","key":${JSON.stringify(`message/${id}`)},"value":${message}}`);
    const clients = changedClients.all(clientGroupID, cookie ?? 0).map((row) => [row.id, row.last_mutation]);
    const changes = JSON.stringify(Object.fromEntries(clients));
    return `{"cookie":${newest.get(chat).version},"lastMutationIDChanges":${changes},"patch":[${patch.join()}]}`;
  }

  return {
    attach(server) {
      new WebSocketServer({ server }).on('connection', (socket, request) => {
        listeners.set(socket, queryOf(request));
        socket.on('close', () => listeners.delete(socket));
      });
    },
    async handle(request, response) {
      const endpoint = request.url.startsWith('/push') ? push : pull;
      const body = endpoint(queryOf(request).chat, await json(request));
      response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    },
    commands: {
      join() {},
      post(chat, texts) {
        const messages = texts.map((text, i) => ({
          id: `bob-${String(i).padStart(8, '0')}`,
          from: 'bob',
          text,
        }));
        inTransaction(database, () => append(chat, messages));
        poke(chat);
      },
      texts: (chat) => after.all(chat, 0).map(({ message }) => JSON.parse(message).text),
    },
  };
}
