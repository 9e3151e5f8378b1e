/** The server's other costs, on SQLite and on PostgreSQL: idle sockets, fan-out, one send, a burst and a catch-up. */
import { hasPostgres, startPostgres } from '../../support/postgres.ts';
import { median, newSend, openMany, openSocket, range, withHost } from './harness.ts';
import { timeSends } from './throughput.ts';

async function medianMs(runs, work) {
  const times = [];
  for (const _ of range(runs)) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return median(times);
}

/** Every socket is its own account, and all are in one channel. */
export function measureCrowd(sockets, databaseUrl) {
  return withHost(
    { kind: 'ours', databaseUrl, accounts: sockets, chatSize: sockets },
    async ({ port, ask }) => {
      const cpuUsPerSocket = async (work) => {
        const before = await ask('cpuMs');
        await work();
        return (((await ask('cpuMs')) - before) * 1000) / sockets;
      };
      const before = await ask('memory');
      let clients;
      const connectCpuUs = await cpuUsPerSocket(async () => {
        clients = await openMany(sockets, (n) => openSocket(port, `user${n}`));
      });
      const after = await ask('memory');
      const kbPerSocket = (field) => (after[field] - before[field]) / sockets / 1000;

      const pingAll = () =>
        Promise.all(clients.map((client) => client.request({ t: 'ping', id: 1 }, ({ t }) => t === 'pong')));
      await pingAll();
      const pingCpuUs = await cpuUsPerSocket(pingAll);

      const fanOut = () =>
        new Promise((resolve) => {
          let left = sockets;
          for (const client of clients)
            client.onFrame = ({ t }) => t === 'updates' && --left === 0 && resolve();
          clients[0].post({ t: 'send', sends: [newSend('chat0')] });
        });
      const fanOutMs = await medianMs(7, fanOut);
      const pushCpuUs = await cpuUsPerSocket(fanOut);
      for (const client of clients) client.close();
      return {
        idleKb: kbPerSocket('rss'),
        idleHeapKb: kbPerSocket('heapUsed'),
        connectCpuUs,
        pingCpuUs,
        fanOutMs,
        pushCpuUs,
      };
    },
  );
}

/** From one socket over loopback, so each time includes the client's own JSON work. */
export function measureOneSocket(databaseUrl) {
  return withHost({ kind: 'ours', databaseUrl, accounts: 1, chatSize: 1 }, async ({ port, ask }) => {
    const client = await openSocket(port, 'user0');
    const difference = async (cursor) =>
      (
        await client.request(
          { t: 'difference', id: 1, stream: 'channel:chat0', cursor },
          ({ t }) => t === 'answer',
        )
      ).value;
    function send(count) {
      const sends = [];
      while (sends.length < count) sends.push(newSend('chat0', sends.at(-1)?.randomId));
      return client.request(
        { t: 'send', sends },
        ({ results }) => results?.at(-1).randomId === sends.at(-1).randomId,
      );
    }
    async function catchUp(start) {
      for (let cursor = start; cursor.pts < start.pts + 10_000; )
        cursor = (await difference(cursor)).updates.at(-1);
    }
    async function measure(runs, work) {
      await medianMs(runs >> 1, work);
      const before = await ask('cpuMs');
      const ms = await medianMs(runs, work);
      return [ms, ((await ask('cpuMs')) - before) / runs];
    }

    const { cursor } = await difference();
    const [burstMs, burstCpuMs] = await measure(21, () => send(1000));
    const [catchUpMs, catchUpCpuMs] = await measure(9, () => catchUp(cursor));
    const [sendMs, sendCpuMs] = await measure(1001, () => send(1));
    client.close();
    return { sendMs, sendCpuMs, burstMs, burstCpuMs, catchUpMs, catchUpCpuMs };
  });
}

/** `CpuMs` and `CpuUs` are the Node process's alone. `postgres` is absent if that is not installed. */
export async function benchServerWide({ sockets = 10_000 } = {}) {
  async function measureAll(freshUrl) {
    const figures = {
      ...(await measureOneSocket(await freshUrl())),
      ...(await measureCrowd(sockets, await freshUrl())),
    };
    // One send to a frame, as from people typing: the costliest way for 100,000 sends to arrive.
    const { ms, cpuMs } = await timeSends('ours', { databaseUrl: await freshUrl(), inFlight: 1 });
    const entries = Object.entries({ ...figures, singleSendsMs: ms, singleSendsCpuMs: cpuMs });
    return Object.fromEntries(entries.map(([name, value]) => [name, Number(value.toPrecision(3))]));
  }
  const sqlite = await measureAll(() => undefined);
  if (!hasPostgres("the server's benchmarks on PostgreSQL")) return { sqlite };
  const postgres = await startPostgres({ fsync: true });
  try {
    return { sqlite, postgres: await measureAll(postgres.freshUrl) };
  } finally {
    await postgres.stop();
  }
}

if (import.meta.main) console.log(await benchServerWide());
