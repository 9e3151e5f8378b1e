import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { type Module, RejectError, type Sql, type SyncServer } from 'tabpost/server';
import { z } from 'zod';
import { userOfToken } from '../shared/users.ts';
import { type App, type Change, MAX_TITLE_LENGTH } from './todos.ts';

const HEARTBEAT_MS = 15_000;
const MAX_BODY_BYTES = 10_000;

const id = z.uuid();
const title = z
  .string(`Give it a title of 1 to ${MAX_TITLE_LENGTH} characters.`)
  .trim()
  .min(1)
  .max(MAX_TITLE_LENGTH);
const changeSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('add'), id, title }),
  z.object({ type: z.literal('mark'), id, done: z.boolean() }),
  z.object({ type: z.literal('remove'), id }),
]);
const CHANGE_TYPES: Record<string, Change['type']> = { POST: 'add', PATCH: 'mark', DELETE: 'remove' };

export const todosModule: Module<App> = {
  name: 'todos',
  migrations: ['CREATE TABLE todos (account TEXT, id TEXT, title TEXT, done INTEGER, UNIQUE (account, id))'],
  async snapshot({ sql, account }) {
    const rows = await sql.all<{ id: string; title: string; done: number }>(
      'SELECT id, title, done FROM todos WHERE account = ? ORDER BY rowid',
      [account],
    );
    return rows.map((row) => ({ type: 'add', ...row, done: row.done === 1 }));
  },
};

interface Call {
  sync: SyncServer<App>;
  account: string;
  request: IncomingMessage;
  response: ServerResponse;
}

export function serveApi(sync: SyncServer<App>, request: IncomingMessage, response: ServerResponse): void {
  const account = userOfToken(/^Bearer (.+)/.exec(request.headers.authorization ?? '')?.[1]);
  const expected = request.headers['tabpost-account'];
  if (!account) {
    refuse(response, 401, 'unauthorized', 'Sign in first.');
  } else if (expected !== undefined && expected !== encodeURIComponent(account)) {
    refuse(response, 401, 'account-mismatch', 'Another account is signed in.');
  } else {
    route({ sync, account, request, response }).catch((error) => {
      console.error(error);
      response.destroy();
    });
  }
}

async function route(call: Call): Promise<void> {
  const { sync, account, request, response } = call;
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://localhost');
  const [, , resource, todoId] = pathname.split('/');
  const type = CHANGE_TYPES[request.method ?? ''];
  if (resource === 'todos' && type) return change(call, type, todoId);
  if (resource === 'events') return streamEvents(call);
  if (resource === 'difference') {
    // Without a cursor, the difference is a snapshot, read together with its pts.
    const [pts, tag] = [Number(searchParams.get('pts')), searchParams.get('tag')];
    const cursor = tag !== null && Number.isSafeInteger(pts) && pts >= 0 ? { pts, tag } : undefined;
    return answer(response, 200, await sync.difference(account, 'account', cursor));
  }
  refuse(response, 404, 'not-found', 'There is nothing at this path.');
}

async function change({ sync, account, request, response }: Call, type: string, todoId?: string) {
  if (request.headers['transfer-encoding'] || Number(request.headers['content-length']) > MAX_BODY_BYTES) {
    return refuse(response, 413, 'too-large', `Send a Content-Length of at most ${MAX_BODY_BYTES}.`);
  }
  const fields = await json(request).catch(() => ({}));
  const parsed = changeSchema.safeParse(Object.assign({}, fields, { type }, todoId && { id: todoId }));
  if (!parsed.success) return refuse(response, 400, 'invalid-todo', parsed.error.issues[0]?.message ?? '');

  const { status, headers, body, at } = await sync.idempotent(
    { account, headers: request.headers, payload: parsed.data },
    async (tx) => {
      await store(tx.sql, account, parsed.data);
      tx.publish({ account }, parsed.data);
      return { status: type === 'add' ? 201 : 200, body: { id: parsed.data.id } };
    },
  );
  response.writeHead(status, { ...headers, ...(at && { 'todos-pts': at.pts }) }).end(body);
}

async function store(sql: Sql, account: string, change: Change): Promise<void> {
  const row = [account, change.id];
  if (change.type === 'remove') {
    await sql.run('DELETE FROM todos WHERE account = ? AND id = ?', row);
  } else if (change.type === 'add') {
    const added = await sql.run('INSERT OR IGNORE INTO todos VALUES (?, ?, ?, 0)', [...row, change.title]);
    if (!added) throw new RejectError('exists', 'This to-do is already on the list.');
  } else {
    await sql.run('UPDATE todos SET done = ? WHERE account = ? AND id = ?', [Number(change.done), ...row]);
  }
}

/** Pushes only what is new. A client that missed something sees the gap in pts, and asks for the difference. */
async function streamEvents({ sync, account, response }: Call): Promise<void> {
  const closed = new AbortController();
  const heartbeat = setInterval(() => response.write(':\n\n'), HEARTBEAT_MS);
  response.on('close', () => {
    clearInterval(heartbeat);
    closed.abort();
  });
  const emit = (event: string, data: unknown) =>
    new Promise((resolve) => response.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`, resolve));

  response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
  for await (const difference of sync.follow(account, 'account', { signal: closed.signal })) {
    if (difference.type === 'tooLong') await emit('heads', { account: difference.cursor.pts });
    else if ('updates' in difference) await emit('updates', difference.updates);
  }
  response.end();
}

function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  answer(response, status, { code, message });
}

function answer(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(JSON.stringify(body));
}
