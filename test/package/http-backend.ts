import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A loopback server for one test. `answer(request, response)` sees each request with its `body` read. */
export async function startBackend(answer) {
  const requests = [];
  const server = createServer(async (request, response) => {
    request.body = await text(request).catch(() => '');
    requests.push(request);
    answer(request, response);
  });
  const listen = (port: number) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(0);
  const { port } = server.address();
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${port}`, requests, stop, start: () => listen(port) };
}

/** Opens a transport on a host that records what it is told. Each refresh gives the next token. */
export function openRecorded(transport, overrides = {}) {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  const seen = { outcomes: [], lost: [], ready: [], appended: [], resets: [], refreshes: 0, cursors: {} };
  const whileOpen =
    (record) =>
    (...args) =>
      controller.signal.aborted || record(...args);
  const link = transport.open({
    account: 'ann',
    signal: controller.signal,
    token: async (refresh) => `token-${refresh ? ++seen.refreshes : seen.refreshes}`,
    cursors: () => seen.cursors,
    ready: whileOpen((behind) => seen.ready.push(behind)),
    outcomes: whileOpen((outcomes) => seen.outcomes.push(...outcomes)),
    lost: whileOpen((error, waitMs) => {
      seen.lost.push({ ...error, waitMs });
      controller.abort();
    }),
    append(stream, updates, tag) {
      seen.appended.push(...updates);
      seen.cursors[stream] = { pts: 0, tag };
    },
    trouble() {},
    reset: (...args) => seen.resets.push(args),
    ...overrides,
  });
  return { link, seen, close: () => controller.abort() };
}
