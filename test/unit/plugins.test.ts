import 'fake-indexeddb/auto';
import { expect, test, vi } from 'vitest';
import { idFor } from '../../src/core/parents.ts';
import { parseServerFrame } from '../../src/protocol/parse-server-frame.ts';
import { Database } from '../../src/storage/database.ts';
import { eventually, startOwner } from '../support/owner.ts';

test('a plugin that changes large updates in place has its changes stored', async () => {
  const database = await Database.open('decrypts', new AbortController().signal, () => {});
  await database.commit([['cursors', 'a', ['a', { pts: 0, tag: '' }]]]);
  const text = JSON.stringify({ t: 'updates', updates: [{ stream: 'a', pts: 1, data: 'x'.repeat(5000) }] });
  const source = (host) => {
    host.updates(parseServerFrame(text).updates);
    return { send() {} };
  };
  const decrypt = (host) => (updates) =>
    host.updates(updates.map((each) => Object.assign(each, { data: 'plain' })));
  const options = {
    transport: { open: source },
    plugins: { decrypt: () => ({ wrapOpen: (open) => (host) => open({ ...host, updates: decrypt(host) }) }) },
  };
  const { feed } = await startOwner(options, 'decrypts');
  await vi.waitFor(() => expect(feed).toMatchObject([{ data: 'plain' }]));
});

const BUSY = { code: 'busy', message: 'Busy.' };

async function start({ link = {}, ready = true, ...policy } = {}) {
  const rig = { attempts: [] };
  const open = (host) => {
    rig.link = host;
    if (ready) host.ready();
    return { send: (attempts) => rig.attempts.push(...attempts), ...link };
  };
  const plugin = (host) => {
    rig.host = host;
    return {};
  };
  const { send } = await startOwner({
    transport: { dedupWindowMs: () => Infinity, ...policy, open },
    plugins: { plugin },
  });
  await eventually(() => expect(rig.link).toBeDefined());
  const waits = (payload, reason) =>
    eventually(() => expect(rig.host.lane('lane').wait).toMatchObject({ entry: { payload }, reason }));
  return Object.assign(rig, { send, waits });
}

test('a lane says which entry holds it up, and why', async () => {
  const { send, waits, link, host } = await start({ ready: false });
  const [randomId] = await send(['one', 'two']);
  await waits('one', 'connection');
  link.ready();
  await waits('two', 'replies');
  link.outcomes([{ status: 'retry', randomId, error: BUSY }]);
  await host.flush();
  expect(host.lane('lane').wait).toMatchObject({ reason: 'backoff', until: expect.any(Number) });
  await waits('two', 'replies');
  link.outcomes([{ status: 'retry', randomId, error: BUSY, waitMs: 60_000 }]);
  await waits('one', 'asked');
  host.giveUp(randomId, BUSY);
  await waits('one', 'doubt');
  host.command('discard', randomId);
  host.connect();
  await host.flush();
  expect(host.lane('lane').wait).toBeUndefined();
  expect([...host.lane('lane').flying.keys()]).toMatchObject([{ payload: 'two' }]);
});

test("a lane waits for a parent's id, and for the transport's check", async () => {
  const pipelined = await start({ pipelined: true });
  const [parent] = await pipelined.send(['parent']);
  await pipelined.send([[idFor(parent)]]);
  await pipelined.waits([idFor(parent)], 'parent');

  const checked = await start({ link: { check: () => new Promise(() => {}) } });
  await checked.send(['one']);
  await checked.waits('one', 'check');
});

test('nothing is attempted while a plugin has paused sending', async () => {
  const { host, send, attempts } = await start();
  await eventually(() => expect(host.connection().state).toBe('online'));
  host.pause(true);
  await send(['one']);
  expect(attempts).toEqual([]);
  host.pause(false);
  await host.flush();
  expect(attempts).toMatchObject([{ payload: 'one' }]);
});
