/** A send that is stored while its probe is out. The wall clock stands still, so no test can miss that overlap. */
import 'fake-indexeddb/auto';
import { expose } from 'comlink';
import { expect, onTestFinished, test, vi } from 'vitest';
import { COOKIE_CHANNEL } from '../../src/extension/marks.ts';
import { SITE_PLUGIN } from '../../src/extension/payload.ts';
import { updateSite } from '../../src/extension/store.ts';
import { JUST_CAPTURED_MS } from '../../src/extension/worker/probes.ts';
import { startExtensionWorker } from '../../src/extension/worker/start.ts';
import { randomId } from '../../src/protocol/names.ts';
import { OutboxStore } from '../../src/storage/outbox-store.ts';
import { startWorker } from '../../src/worker/start-worker.ts';
import { eventually, startOwner } from '../support/owner.ts';

vi.mock('../../src/worker/start-worker.ts');
// Node 24 has no Uint8Array.prototype.toBase64.
vi.mock('../../src/extension/base64.ts', () => ({
  toBase64: (bytes) => Buffer.from(bytes).toString('base64'),
}));

const ATTEMPTED = expect.objectContaining({ firstAttemptAt: expect.any(Number) });
const UNATTEMPTED = expect.not.objectContaining({ firstAttemptAt: expect.anything() });

/** Resolves once the send is stored with its attempt. `probe` is the server's answer to come. */
async function sendBehindProbe({ capturedMsAgo = 0 } = {}) {
  const site = `https://${randomId()}.example`;
  const url = `${site}/send`;
  await updateSite(site, () => ({ origin: site, rules: [{ name: 'Chat', method: 'POST', url }] }));
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
  const cookies = { stamp: 'ann' };
  const channel = new BroadcastChannel(COOKIE_CHANNEL);
  expose({ cookieStamp: () => cookies.stamp }, channel);
  onTestFinished(() => {
    vi.restoreAllMocks();
    channel.close();
  });

  startExtensionWorker();
  const [options] = vi.mocked(startWorker).mock.lastCall;
  /** After each transaction that changed the entry, whether it counted as attempted. */
  const attempted = [];
  options.plugins.watch = () => ({
    committed: ({ changed }) => attempted.push(...[...changed].map((entry) => 'firstAttemptAt' in entry)),
  });
  const rig = await startOwner(options, site);
  const stored = () => new OutboxStore().load(rig.owner.database);
  const probe = Promise.withResolvers();
  /** For each request that left, what a crash at that moment would have found. */
  const posts = [];
  vi.spyOn(globalThis, 'fetch').mockImplementation(async (input, init) => {
    if (new Request(input, init).method === 'OPTIONS') return probe.promise;
    posts.push(await stored());
    return new Response('{}');
  });
  await eventually(() => expect(rig.owner.status.connection).toBe('online'));

  const route = { site, call: 'page:1', rule: 'Chat', method: 'POST', url, cookies: true, dedupWindowMs: 0 };
  await rig.owner.plugins.get(SITE_PLUGIN).call({ t: 'prepare', route }, rig.tab);
  const login = { cookieStamp: 'ann', readAt: Date.now() - capturedMsAgo };
  const [key] = await rig.send([{ ...route, headers: {}, body: 'hi', text: 'hi', login }]);
  expect(attempted[0]).toBe(true);

  /** Waits until the worker has taken the attempt off the record. */
  async function outlastPatience() {
    clock.mockReturnValue(Date.now() + JUST_CAPTURED_MS);
    await eventually(async () => expect(await stored()).toEqual([UNATTEMPTED]));
  }
  return { ...rig, key, probe, posts, stored, cookies, clock, outlastPatience };
}

test('an attempt is off the record while its probe is slow, and back on it before the request leaves', async () => {
  const { probe, posts, feed, outlastPatience } = await sendBehindProbe();
  await outlastPatience();
  expect(posts).toEqual([]);
  probe.resolve(new Response());
  await eventually(() => expect(feed).toMatchObject([{ state: 'sent' }]));
  expect(posts).toEqual([[ATTEMPTED]]);
});

test('a probe that fails leaves the entry waiting, and in no doubt', async () => {
  const { probe, posts, stored } = await sendBehindProbe();
  probe.reject(new TypeError('Failed to fetch'));
  await eventually(async () =>
    expect(await stored()).toMatchObject([{ state: 'queued', error: { code: 'network' } }]),
  );
  expect(await stored()).toEqual([UNATTEMPTED]);
  expect(posts).toEqual([]);
});

test('after a failed probe, the next check lets the send out', async () => {
  const { probe, posts, feed } = await sendBehindProbe();
  vi.mocked(fetch).mockResolvedValueOnce(new Response());
  probe.reject(new TypeError('Failed to fetch'));
  await eventually(() => expect(feed).toMatchObject([{ state: 'sent' }]));
  expect(posts).toEqual([[ATTEMPTED]]);
});

test.for(['discard', 'cancel'])('after a %s during its probe, only the next send leaves', async (t) => {
  const { key, probe, posts, feed, command, send, stored } = await sendBehindProbe();
  const [{ payload }] = await stored();
  await command({ t, randomId: key });
  probe.resolve(new Response());
  await send([{ ...payload, call: 'page:2' }]);
  await eventually(() => expect(feed).toMatchObject([{ state: 'cancelled' }, { state: 'sent' }]));
  expect(posts).toHaveLength(1);
});

test('a send whose author signs out during a slow probe stays, and asks', async () => {
  const { probe, posts, stored, cookies, outlastPatience } = await sendBehindProbe();
  await outlastPatience();
  cookies.stamp = 'bob';
  probe.resolve(new Response());
  await eventually(async () =>
    expect(await stored()).toMatchObject([{ state: 'failed', error: { code: 'login-changed' } }]),
  );
  expect(posts).toEqual([]);
});

test('a send that waited for a stalled worker has its login checked, however quick its probe', async () => {
  const { probe, posts, stored, cookies } = await sendBehindProbe({ capturedMsAgo: 5000 });
  cookies.stamp = 'bob';
  probe.resolve(new Response());
  await eventually(async () =>
    expect(await stored()).toMatchObject([{ state: 'failed', error: { code: 'login-changed' } }]),
  );
  expect(posts).toEqual([]);
});

test.for([
  ['a slow probe', () => new Response()],
  ['an outage', () => Promise.reject(new TypeError('Failed to fetch'))],
])('after %s, a sign-in while the disk stalls on the attempt is still seen', async ([, answer]) => {
  const { owner, probe, posts, stored, cookies, clock, outlastPatience } = await sendBehindProbe();
  await outlastPatience();
  const commit = owner.database.commit.bind(owner.database);
  vi.spyOn(owner.database, 'commit').mockImplementation((...args) => {
    const [entry] = owner.outbox.entries.values();
    if (entry?.firstAttemptAt !== undefined) {
      cookies.stamp = 'bob';
      clock.mockReturnValue(Date.now() + 5000);
    }
    return commit(...args);
  });
  // The server is up for the probes of the next two checks.
  vi.mocked(fetch).mockResolvedValueOnce(new Response()).mockResolvedValueOnce(new Response());
  probe.resolve(answer());
  await eventually(async () =>
    expect(await stored()).toMatchObject([{ state: 'failed', error: { code: 'login-changed' } }]),
  );
  expect(posts).toEqual([]);
});

test("the wait that a probe's answer asks for is obeyed", async () => {
  const { probe, stored } = await sendBehindProbe();
  probe.resolve(new Response('', { status: 429, headers: { 'Retry-After': '60' } }));
  await eventually(async () => expect(await stored()).toMatchObject([{ error: { code: 'http-429' } }]));
  const [{ notBefore }] = await stored();
  expect(notBefore - Date.now()).toBeGreaterThanOrEqual(60_000);
});

test('a probe that is refused like a stale token does not let the request out on the second try', async () => {
  const { probe, posts, stored, outlastPatience } = await sendBehindProbe();
  await outlastPatience();
  probe.resolve(Response.json({ code: 'account-mismatch' }, { status: 503 }));
  await eventually(async () => expect(await stored()).toMatchObject([{ error: expect.anything() }]));
  expect(posts).toEqual([]);
});
