import { expect, test } from 'vitest';
import { announcer, FOCUSED } from '../../src/chat/announcer.ts';
import { httpSource } from '../../src/transports/http/source.ts';

const HOUR_MS = 3_600_000;

function start() {
  const hooks = announcer({ account: 'ann', tabs: new Set(['tab']) });
  const { signal } = new AbortController();
  const cursors = () => ({ main: { pts: 1 } });
  const connect = () => hooks.wrapOpen((host) => host)({ signal, cursors, ready() {} });
  async function isLive(pts, ageMs) {
    const message = { from: 'bob', sentAt: Date.now() - ageMs };
    hooks.committed({}, [{ stream: 'main', pts, data: { type: 'chat.message', chat: 'a', message } }]);
    const [{ live }] = await hooks.call(FOCUSED, 'tab');
    return live;
  }
  return { connect, isLive };
}

test("a link's first heads tell backlog from news, whatever the clocks say", async () => {
  const { connect, isLive } = start();
  connect().ready({});
  connect().ready({ main: 2 });
  expect([await isLive(2, 0), await isLive(3, HOUR_MS)]).toEqual([false, true]);
});

test('a message that falls between two polls is live, unless the device slept there', async () => {
  const { connect, isLive } = start();
  const host = connect();
  host.ready({});
  host.ready({ main: 3 });
  expect([await isLive(2, HOUR_MS), await isLive(3, 200)]).toEqual([false, true]);
});

test('a catch-up that outlasts a poll is still backlog', async () => {
  const { connect, isLive } = start();
  const host = connect();
  host.ready({ main: 500 });
  host.ready({});
  expect(await isLive(400, HOUR_MS)).toBe(false);
});

test.for([
  ['with', () => undefined],
  ['without', undefined],
])('what an HTTP source %s `difference` has missed is backlog', async ([, difference]) => {
  const { connect, isLive } = start();
  httpSource({ difference }, async (connection) => connection.ready())(connect());
  await new Promise(setImmediate);
  expect([await isLive(2, HOUR_MS), await isLive(3, 0)]).toEqual([false, true]);
});
