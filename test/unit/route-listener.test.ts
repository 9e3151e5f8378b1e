import { expect, onTestFinished, test, vi } from 'vitest';
import { EVENT_STREAM, LISTEN_HEADER } from '../../src/protocol/route.ts';
import { Listener } from '../../src/transports/route/listener.ts';

test('polls that a proxy refuses at once are not repeated at once', async () => {
  const lifetime = new AbortController();
  const polledAt = [];
  vi.stubGlobal('fetch', async (_url, { headers }) => {
    if (headers[LISTEN_HEADER] === 'once')
      return new Response('data: {"t":"welcome","behind":{}}\n\n', {
        headers: { 'content-type': EVENT_STREAM },
      });
    if (polledAt.push(performance.now()) === 2) lifetime.abort();
    return new Response('', { status: 502 });
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  const host = { signal: lifetime.signal, cursors: () => ({}), token: async () => undefined };
  new Listener({ url: '/sync', isBuffered: true, misses: 0 }, host, { welcome() {} });
  await vi.waitFor(() => expect(polledAt).toHaveLength(2), 15_000);
  expect(polledAt[1] - polledAt[0]).toBeGreaterThan(400);
});
