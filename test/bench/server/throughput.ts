/**
 * 100,000 durable sends of 200 characters from 1,000 sockets, in 500 chats of two, on SQLite with a sync per commit.
 * Each socket keeps 10 sends unconfirmed. The clock stops when every send is confirmed and both members have it.
 */
import { io } from 'socket.io-client';
import { median, newSend, openMany, openSocket, range, withHost } from './harness.ts';

const SOCKETS = 1000;
const SENDS_PER_SOCKET = 100;
const IN_FLIGHT = 10;
const CHAT_SIZE = 2;
const MAX_ROUNDS = 5;
const BUDGET_MS = 130_000;

async function connectSocketIo(port, account, { confirmed, received }) {
  const socket = io(`http://127.0.0.1:${port}`, {
    transports: ['websocket'],
    forceNew: true,
    auth: { token: account },
  });
  await new Promise((resolve, reject) => socket.once('connect', resolve).once('connect_error', reject));
  socket.on('message', () => received(1));
  return {
    send: (sends) =>
      sends.map(({ randomId, payload }) => socket.emit('send', { randomId, payload }, () => confirmed(1))),
    close: () => socket.close(),
  };
}

/** Like the worker, it puts the sends that are ready together into one frame. */
async function connectPlain(port, account, { confirmed, received }) {
  const client = await openSocket(port, account);
  client.onFrame = ({ results, updates }) => {
    if (results?.some(({ status }) => status !== 'sent'))
      throw new Error(`A send failed: ${JSON.stringify(results)}`);
    if (results) confirmed(results.length);
    if (updates) received(updates.length);
  };
  return { send: (sends) => client.post({ t: 'send', sends }), close: client.close };
}

/** One run on a fresh server: its time, and the server's share of the processor. */
export function timeSends(
  kind: 'ours' | 'peer' | 'floor',
  { databaseUrl, inFlight = IN_FLIGHT }: { databaseUrl?: string; inFlight?: number } = {},
): Promise<{ ms: number; cpuMs: number }> {
  return withHost({ kind, databaseUrl, accounts: SOCKETS, chatSize: CHAT_SIZE }, async ({ port, ask }) => {
    const total = SOCKETS * SENDS_PER_SOCKET;
    const finished = Promise.withResolvers();
    let awaited = total * (1 + CHAT_SIZE);
    function received(count) {
      awaited -= count;
      if (awaited === 0) finished.resolve();
    }

    const senders = await openMany(SOCKETS, async (n) => {
      const chat = `chat${Math.floor(n / CHAT_SIZE)}`;
      let left = SENDS_PER_SOCKET;
      let unconfirmed = 0;
      let last;
      function fill() {
        const sends = range(Math.min(left, inFlight - unconfirmed)).map(() => {
          last = newSend(chat, unconfirmed++ > 0 ? last.randomId : undefined);
          return last;
        });
        left -= sends.length;
        if (sends.length > 0) connection.send(sends);
      }
      function confirmed(count) {
        unconfirmed -= count;
        received(count);
        fill();
      }
      const connection = await (kind === 'peer' ? connectSocketIo : connectPlain)(port, `user${n}`, {
        confirmed,
        received,
      });
      return { fill, close: connection.close };
    });

    const cpuBefore = await ask('cpuMs');
    const startedAt = performance.now();
    for (const sender of senders) sender.fill();
    await finished.promise;
    const ms = performance.now() - startedAt;
    const cpuMs = (await ask('cpuMs')) - cpuBefore;
    const stored = await ask('countMessages');
    for (const sender of senders) sender.close();
    if (stored !== total) throw new Error(`The ${kind} server stored ${stored} of ${total} messages.`);
    return { ms, cpuMs };
  });
}

/** Medians in ms, of as many interleaved rounds as fit in about two minutes. */
export async function benchServer(): Promise<{ ours: number; peer: number; floor: number }> {
  const times = { ours: [], peer: [], floor: [] };
  const startedAt = performance.now();
  for (let rounds = 1; rounds <= MAX_ROUNDS; rounds++) {
    for (const kind of Object.keys(times)) times[kind].push((await timeSends(kind)).ms);
    if (((performance.now() - startedAt) / rounds) * (rounds + 1) > BUDGET_MS) break;
  }
  return { ours: median(times.ours), peer: median(times.peer), floor: median(times.floor) };
}

if (import.meta.main) console.log(await (process.argv[2] ? timeSends(process.argv[2]) : benchServer()));
