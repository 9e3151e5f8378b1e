/** The server with its defaults, as a child process that watches its own event loop and memory. */
import { createServer } from 'node:http';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import pg from 'pg';
import { createChatModule, createSyncServer } from '../../../src/server/index.ts';
import { range } from '../server/harness.ts';
import { HEAVY, LOADS } from './loads.ts';

const MAX_RSS_BYTES = 1500 * 2 ** 20;
const MAX_LIFE_MS = 120_000;
const AUTHENTICATE_MS = 50;

const { dir, databaseUrl, load, users, chatSize } = JSON.parse(process.argv[2]);
const chat = createChatModule({ canStartDirect: () => true });
const allowed = (run) => ({ allow: () => true, run });
const sync = await createSyncServer({
  database: databaseUrl
    ? new pg.Pool({ connectionString: databaseUrl })
    : new DatabaseSync(join(dir, 'bench.db')),
  authenticate: ({ token }) => sleep(AUTHENTICATE_MS, token),
  modules: [chat],
  // What an app's own code may do: wait for a service that is down, or run a slow statement.
  operations: { hang: allowed(({ sql }) => sql.all('SELECT 1').then(() => sleep(60_000))) },
  queries: {
    slow: allowed(({ sql }) =>
      databaseUrl ? sql.all('SELECT pg_sleep(8)') : sql.all('SELECT 1').then(() => sleep(8000)),
    ),
  },
  log() {},
});

function channel(id: string, members: string[], bodies: unknown[] = []) {
  return sync.transaction(async (tx) => {
    await chat.createChannel(tx, id);
    for (const account of members) await chat.join(tx, id, account);
    for (const body of bodies) await chat.post(tx, id, { from: 'bot', body });
  });
}

for (const n of range(users / chatSize))
  await channel(
    `chat${n}`,
    range(chatSize).map((m) => `user${n * chatSize + m}`),
  );
await channel('own', [HEAVY]);
await LOADS[load].prepare?.(channel);

const delay = monitorEventLoopDelay({ resolution: 5 });
let [startRss, peakRss] = [0, 0];
setInterval(() => {
  peakRss = Math.max(peakRss, process.memoryUsage.rss());
  if (peakRss > MAX_RSS_BYTES || performance.now() > MAX_LIFE_MS) process.exit(1);
}, 20);

const commands = {
  watch() {
    globalThis.gc();
    startRss = process.memoryUsage.rss();
    peakRss = startRss;
    return delay.enable();
  },
  figures: () => ({ stallMs: delay.max / 1e6, growthMb: (peakRss - startRss) / 2 ** 20 }),
};
process.on('message', (name) => process.send(commands[name]()));
process.on('disconnect', () => process.exit());

const http = createServer(
  LOADS[load].isOnNode
    ? sync.handleRequest
    : getRequestListener(sync.fetch, { overrideGlobalObjects: false }),
);
sync.attach(http);
http.listen(0, '127.0.0.1', () => process.send(http.address().port));
