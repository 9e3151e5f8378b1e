/** When the fallback switches. That a switch loses nothing is tested in the simulation and in e2e/routes. */
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Fallback } from '../../src/transports/route/fallback.ts';
import { Connection } from '../../src/worker/connection.ts';

const CLOSED = { code: 'network', message: 'The connection closed.' };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** `socket` and `route` say what becomes of each new link of that kind. */
function start(network) {
  const opened = [];
  const opener = (kind) => (host) => {
    opened.push(host.device.endsWith('-trial') ? 'trial' : kind);
    host.token().then(() => network[kind](host));
    return { send() {}, query: () => network.query(kind, host), probe: () => host.heads({}) };
  };
  const fallback = new Fallback(opener('socket'), opener('route'));
  const connection = new Connection(new AbortController().signal, {
    open: (lifecycle) => fallback.open({ ...lifecycle, device: 'device', token: async () => undefined }),
    ready() {},
    lost() {},
  });
  connection.maintain(true, true);
  setInterval(() => connection.maintain(true, true), 100);
  return { opened, connection };
}

const works = (host) => host.ready();
const fails = (host) => host.lost(CLOSED);
const lasts = (ms) => (host) => {
  host.ready();
  setTimeout(() => host.lost(CLOSED), ms);
};

test('a socket that closes soon gets a second chance, and one that lasts any number', async () => {
  const brief = start({ socket: lasts(5000), route: works });
  const lasting = start({ socket: lasts(40_000), route: works });
  await vi.advanceTimersByTimeAsync(200_000);
  expect(brief.opened.slice(0, 3)).toEqual(['socket', 'socket', 'route']);
  expect(lasting.opened).toEqual(Array(5).fill('socket'));
});

test("the server's own refusal is no reason to switch", async () => {
  const { opened } = start({ socket: (host) => host.lost({ code: 'unauthorized', message: 'No.' }) });
  await vi.advanceTimersByTimeAsync(10_000);
  expect(new Set(opened)).toEqual(new Set(['socket']));
});

test('an hour of blocked sockets costs few trials, and the way back takes ten minutes at most', async () => {
  const network = { socket: fails, route: works };
  const { opened } = start(network);
  await vi.advanceTimersByTimeAsync(3_600_000);
  expect(opened.filter((kind) => kind !== 'trial')).toEqual(['socket', 'route']);
  expect(opened.length).toBeLessThan(24);
  network.socket = works;
  await vi.advanceTimersByTimeAsync(601_000);
  expect(opened.at(-1)).toBe('socket');
});

test('a slow socket gets its time where the route fails', async () => {
  const { opened, connection } = start({ socket: (host) => setTimeout(works, 6000, host), route: fails });
  await vi.advanceTimersByTimeAsync(20_000);
  expect([opened, connection.state]).toEqual([['socket', 'route', 'socket'], 'online']);
});

test('a query that a switch interrupts is answered by the next link', async () => {
  const network = {
    socket: fails,
    route: works,
    query: (kind, { signal }) =>
      new Promise((resolve, reject) => {
        if (kind === 'socket') resolve('by socket');
        else signal.addEventListener('abort', () => reject(new Error('Ended.')));
      }),
  };
  const { connection } = start(network);
  await vi.advanceTimersByTimeAsync(500);
  const answer = connection.link.query('name', null);
  network.socket = works;
  await vi.advanceTimersByTimeAsync(10_000);
  expect(await answer).toBe('by socket');
});
