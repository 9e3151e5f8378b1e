/** 100 ordinary users chat, first alone and then beside one account that does something heavy. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { hasPostgres, startPostgres } from '../../support/postgres.ts';
import { figure, printTable } from '../harness/print.ts';
import { rounded } from '../harness/statistics.ts';
import { newSend, openMany, openSocket, withHost } from '../server/harness.ts';
import { LOADS } from './loads.ts';

const USERS = 100;
const CHAT_SIZE = 5;
const SEND_EVERY_MS = 400;
const WARM_UP_MS = 500;
const QUIET_MS = 1500;
const LOADED_MS = 4000;

export const ABUSE_NAMES = Object.keys(LOADS);

/** The 99th percentile from send to confirmation. Users send on time whether or not they have had their answers. */
async function chat(users, forMs: number): Promise<number> {
  const times: Promise<number>[] = [];
  const talk = async ({ send }, n: number) => {
    await sleep((n * SEND_EVERY_MS) / USERS);
    for (let elapsedMs = 0; elapsedMs < forMs; elapsedMs += SEND_EVERY_MS) {
      times.push(send());
      await sleep(SEND_EVERY_MS);
    }
  };
  await Promise.all(users.map(talk));
  const sorted = (await Promise.all(times)).sort((a, b) => a - b);
  return sorted[Math.floor(sorted.length * 0.99)];
}

async function openUser(port: number, n: number) {
  const client = await openSocket(port, `user${n}`);
  const waiting = new Map();
  client.onFrame = ({ results = [] }) => {
    for (const result of results) {
      if (result.status !== 'sent') throw new Error(`An ordinary send failed: ${JSON.stringify(result)}`);
      waiting.get(result.randomId)();
    }
  };
  const send = () =>
    new Promise((resolve) => {
      const [attempt, sentAt] = [newSend(`chat${Math.floor(n / CHAT_SIZE)}`), performance.now()];
      waiting.set(attempt.randomId, () => resolve(performance.now() - sentAt));
      client.post({ t: 'send', sends: [attempt] });
    });
  return { send, close: client.close };
}

/** Node loads its `Request` and web streams at their first use, which holds the event loop for 80 ms. */
async function useRoute(port: number) {
  const hello = {
    t: 'hello',
    version: 1,
    account: 'user0',
    token: 'user0',
    device: 'd',
    epoch: 1,
    cursors: {},
  };
  const init = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(hello),
  };
  await (await fetch(`http://127.0.0.1:${port}/sync`, init)).text();
}

function measure(load: string, databaseUrl?: string) {
  const work = async ({ port, ask }) => {
    const users = await openMany(USERS, (n) => openUser(port, n));
    await useRoute(port);
    await chat(users, WARM_UP_MS);
    const quietMs = await chat(users, QUIET_MS);
    await ask('watch');
    const heavy = fork(fileURLToPath(new URL('./heavy-account.ts', import.meta.url)), [port, load], {
      execArgv: [],
    });
    try {
      await once(heavy, 'message');
      const loadedMs = await chat(users, LOADED_MS);
      const { stallMs, growthMb } = await ask('figures');
      if (!heavy.connected) throw new Error(`The load ${load} crashed.`);
      heavy.send('count');
      const [frames] = await once(heavy, 'message');
      const figures = Object.entries({ quietMs, loadedMs, stallMs, growthMb, frames });
      return Object.fromEntries(figures.map(([name, value]) => [name, rounded(value)]));
    } finally {
      heavy.kill();
      for (const user of users) user.close();
    }
  };
  const settings = { kind: load, load, databaseUrl, users: USERS, chatSize: CHAT_SIZE };
  return withHost(settings, work, new URL('./host.ts', import.meta.url));
}

export async function abuse(load: string) {
  const SQLite = await measure(load);
  if (!hasPostgres('the load on PostgreSQL')) return { SQLite };
  const postgres = await startPostgres({ fsync: true });
  try {
    return { SQLite, PostgreSQL: await measure(load, postgres.url) };
  } finally {
    await postgres.stop();
  }
}

function isWithinBounds({ quietMs, loadedMs, stallMs, growthMb }): boolean {
  return loadedMs <= Math.max(3 * quietMs, 100) && stallMs < 100 && growthMb < 300;
}

export function printAbuse(results) {
  const rows = Object.entries(results).flatMap(([load, databases]) =>
    Object.entries(databases).map(([database, figures]) => [
      LOADS[load].what,
      database,
      ...Object.values(figures).map(figure),
      isWithinBounds(figures) ? '' : 'over',
    ]),
  );
  const figures = ['quiet p99 ms', 'loaded p99 ms', 'longest stall ms', 'memory +MB', 'its frames'];
  printTable(['One account', 'Database', ...figures, ''], rows, 2);
}
