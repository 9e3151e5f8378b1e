/** The child process behind `startChatServer`. It takes its settings as JSON in argv, and commands over IPC. */
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createChatModule, createSyncServer, RejectError, RetryError } from '../../src/server/index.ts';

const { port, dir, databaseUrl, limits, isOld, origins } = JSON.parse(process.argv[2]);
const mediaDir = join(dir, 'media');
mkdirSync(mediaDir, { recursive: true });
const hasMedia = (media) => /^[0-9a-f]{64}$/.test(media) && existsSync(join(mediaDir, media));

const database = databaseUrl
  ? new (await import('pg')).default.Pool({ connectionString: databaseUrl })
  : new DatabaseSync(join(dir, 'chat.db'));

const faults = new Map();
const outcomes = [];
const metrics = [];
const greeted = new Set();
/** What feeds each streamed message, by its id. */
const sources = new Map();

function injectFault(body) {
  const fault = faults.get(typeof body === 'string' ? body : body?.text);
  if (!fault || fault.times-- <= 0) return;
  if (fault.permanent)
    throw new RejectError(fault.code ?? 'refused', fault.message ?? 'This message is not allowed.');
  throw new RetryError(fault.code ?? 'busy', fault.message ?? 'Try again.', { waitMs: fault.waitMs });
}

const chat = createChatModule({
  checkBody: injectFault,
  checkFile: (file) => hasMedia(file.media),
  canStartDirect: () => true,
});

function identify(token, request) {
  const cookie = /(?:^|;\s*)user=([^;]*)/.exec(request.headers.cookie ?? '')?.[1];
  const [, account, expiresAt] = /^(.*?)(?::(\d+))?$/s.exec(token ?? decodeURIComponent(cookie ?? ''));
  return account ? { account, expiresAt: expiresAt && Number(expiresAt) } : undefined;
}

const sync = await createSyncServer({
  database,
  limits,
  modules: [chat],
  origins: origins ?? ((origin) => /^https?:\/\/(127\.0\.0\.1|localhost)(:\d+)?$/.test(origin)),
  async authenticate({ token, request }) {
    const identity = identify(token, request);
    if (identity) await greet(identity.account);
    return identity;
  },
  operations: {
    // For tests of the general API: publishes its payload to the sender's own stream.
    [isOld ? 'oldEcho' : 'echo']: {
      allow: () => true,
      run(tx, payload) {
        injectFault(payload);
        tx.publish({ account: tx.account }, payload);
        return payload;
      },
    },
    count: {
      allow: () => true,
      async run(tx, payload) {
        injectFault(payload);
        await tx.sql.run('INSERT INTO counts VALUES (?, ?)', [payload.counter, payload.by]);
        tx.publish({ account: tx.account }, payload);
      },
    },
    note: {
      allow: () => true,
      run(tx, payload) {
        const id = `note-${payload.text}`;
        tx.publish({ account: tx.account }, { ...payload, id });
        return { id };
      },
    },
  },
  queries: {
    sum: {
      allow: (_, { counter }) => counter !== 'secret',
      async run({ sql }, { counter }) {
        const rows = await sql.all('SELECT amount FROM counts WHERE counter = ?', [counter]);
        return rows.reduce((sum, { amount }) => sum + amount, 0);
      },
    },
  },
  onOutcome: ({ account, lane, outcome }) => outcomes.push({ account, lane, ...outcome }),
  onMetric: (metric) => metrics.push(metric),
  log: ({ level, message, error }) => process.send({ log: `${level}: ${message} ${error ?? ''}` }, () => {}),
});

await sync.transaction(async (tx) => {
  await tx.lock('setup');
  await tx.sql.run('CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY)');
  await tx.sql.run('CREATE TABLE IF NOT EXISTS balances (account TEXT PRIMARY KEY, amount BIGINT NOT NULL)');
  await tx.sql.run('CREATE TABLE IF NOT EXISTS counts (counter TEXT NOT NULL, amount INTEGER NOT NULL)');
  await chat.createChannel(tx, 'general');
});

/** An account joins `general` when first seen, and stays out once a test has removed it. */
async function greet(account) {
  if (greeted.has(account)) return;
  await sync.transaction(
    async (tx) => {
      const isNew = await tx.sql.run('INSERT INTO accounts VALUES (?) ON CONFLICT DO NOTHING', [account]);
      if (isNew) await chat.join(tx, 'general', account);
    },
    { locks: ['chat general'] },
  );
  greeted.add(account);
}

async function deposit(request, response) {
  const { account } = identify(undefined, request);
  const payload = JSON.parse(await buffer(request));
  const reply = await sync.idempotent({ account, headers: request.headers, payload }, async (tx) => {
    const [{ amount }] = await tx.sql.all(
      `INSERT INTO balances VALUES (?, ?) ON CONFLICT (account) DO UPDATE SET amount = balances.amount + excluded.amount
       RETURNING amount`,
      [account, payload.amount],
    );
    tx.publish({ account }, { balance: amount });
    if (request.headers['x-hang']) await new Promise(() => process.send({ log: 'hanging' }));
    return { status: 201, body: { balance: amount } };
  });
  response.writeHead(reply.status, reply.headers).end(reply.body);
}

async function route(request, response) {
  if (request.url === '/sync') return sync.handleRequest(request, response);
  response.setHeader('access-control-allow-origin', request.headers.origin ?? '*');
  response.setHeader('access-control-allow-credentials', 'true');
  response.setHeader('access-control-allow-methods', 'GET, PUT, POST');
  response.setHeader('access-control-allow-headers', request.headers['access-control-request-headers'] ?? '');
  const [, first, media] = request.url.split('?')[0].split('/');
  if (request.method === 'OPTIONS') return response.writeHead(204).end();
  if (request.method === 'POST' && first === 'deposit') return deposit(request, response);
  if (request.method === 'PUT' && first === 'upload') {
    const bytes = await buffer(request);
    const id = createHash('sha256').update(bytes).digest('hex');
    writeFileSync(join(mediaDir, id), bytes);
    return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(id));
  }
  if (first === 'media' && hasMedia(media)) return createReadStream(join(mediaDir, media)).pipe(response);
  response.writeHead(404).end();
}

const commands = {
  messages: (id) =>
    sync.read(async (sql) => {
      const select = `SELECT message, random_id, reactions FROM tabpost_messages
        LEFT JOIN tabpost_reactions USING (chat, position) WHERE chat = ? AND message IS NOT NULL ORDER BY position`;
      return (await sql.all(select, [id])).map((row) => ({
        ...JSON.parse(row.message),
        reactions: JSON.parse(row.reactions) ?? undefined,
        randomId: row.random_id,
      }));
    }),
  post: (id, from, bodies) =>
    sync.transaction(async (tx) => {
      const ids = [];
      for (const body of bodies) ids.push((await chat.post(tx, id, { from, body })).id);
      return ids;
    }),
  edit: (id, messageId, body) => sync.transaction((tx) => chat.edit(tx, id, messageId, body)),
  delete: (id, messageId) => sync.transaction((tx) => chat.delete(tx, id, messageId)),
  listChats: (account) => sync.read((sql) => chat.listChats(sql, account)),
  async stream(id) {
    const source = new PassThrough({ objectMode: true });
    const message = await sync.transaction((tx) =>
      chat.stream(tx, id, { from: 'bot', body: { text: '' } }, () => source),
    );
    sources.set(message.id, source);
    return message.id;
  },
  async write(messageId, pieces, pauseMs) {
    for (const piece of pieces) {
      sources.get(messageId).write(piece);
      if (pauseMs) await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  },
  finish: (messageId) => void sources.get(messageId).end(),
  publish: (target, items) =>
    sync.transaction((tx) => items.forEach((data) => void tx.publish(target, data))),
  async join(ids, account) {
    await greet(account);
    await sync.transaction(async (tx) => {
      for (const id of ids) {
        await chat.createChannel(tx, id);
        await chat.join(tx, id, account);
      }
    });
  },
  async leave(id, account) {
    await greet(account);
    await sync.transaction((tx) => chat.leave(tx, id, account));
  },
  openDirect: (one, other) => sync.transaction((tx) => chat.openDirect(tx, one, other)),
  prune: () => sync.prune({ olderThanMs: 0 }),
  sockets: () => sync.stats().sockets,
  disconnect: (account) => sync.disconnect(account),
  fail: (text, fault) =>
    void faults.set(text, { times: fault.permanent ? Number.POSITIVE_INFINITY : 1, ...fault }),
  heal: () => faults.clear(),
  expireMedia() {
    rmSync(mediaDir, { recursive: true });
    mkdirSync(mediaDir);
  },
  outcomes: () => outcomes,
  metrics: () => metrics,
  sql: (text, params) => sync.read((sql) => sql.all(text, params)),
};

const http = createServer((request, response) => route(request, response).catch(() => response.destroy()));
sync.attach(http);
http.listen(port, '127.0.0.1', () => process.send({ port: http.address().port }));

process.on('message', async ({ id, name, args }) => {
  try {
    process.send({ id, value: await commands[name](...args) });
  } catch (error) {
    process.send({ id, error: String(error) });
  }
});
process.on('disconnect', () => process.exit());
process.on('SIGTERM', () => sync.close().then(() => setImmediate(() => process.exit())));
