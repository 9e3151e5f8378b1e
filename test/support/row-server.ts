/** A tab and a worker on a fake clock, with a backend that the test plays by hand. */
import { defineList } from 'tabpost';
import { startTestApp } from 'tabpost/testing';
import { onTestFinished, vi } from 'vitest';

export function fakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  return () => vi.useRealTimers();
}

/** Lets the tab, the worker and the disk finish whatever needs no timer. */
export async function settle() {
  for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
}

export async function pass(seconds) {
  for (let second = 0; second < seconds; second++) {
    vi.advanceTimersByTime(1000);
    await settle();
  }
}

export const listOf = (rows, more = {}) =>
  defineList({
    name: 'list',
    version: 1,
    keyOf: () => 'key',
    idOf: ({ id }) => id,
    apply: (_last, row) => (row.text ? row : undefined),
    idempotent: true,
    load: () => ({ updates: [...rows.values()] }),
    ...more,
  });

/** A server of rows by id. It confirms each send, and its updates come only when the test gives them. */
export async function start({
  rows = new Map(),
  view = listOf(rows),
  cursor = '0',
  echo,
  reply = true,
  query,
  getToken,
} = {}) {
  const server = { rows, host: undefined, shown: [] };
  const open = (host) => {
    server.host = host;
    if (cursor) host.append('main', [], cursor);
    host.ready();
    return {
      query: query && (() => query(host)),
      send([{ randomId, payload }]) {
        rows.set(payload.id, payload);
        if (reply) host.outcomes([{ status: 'sent', randomId }]);
      },
    };
  };
  const app = await startTestApp({ views: [view], transport: { open, echo } });
  onTestFinished(() => app.close());
  const client = app.connect('ann', getToken && { getToken });
  const opened = client.view(view, 'key');
  opened.subscribe(() => {
    const text = String(opened.value.map?.((row) => row.text) ?? opened.value);
    if (text !== (server.shown.at(-1) ?? '')) server.shown.push(text);
  });
  await settle();
  return Object.assign(server, {
    app,
    client,
    view,
    opened,
    async send(row, lane = 'lane') {
      const { key } = client.send(lane, row);
      await settle();
      return key;
    },
    async append(data, randomId, stream = 'main') {
      server.host.append(stream, [{ data, randomId }], crypto.randomUUID());
      await settle();
    },
  });
}
