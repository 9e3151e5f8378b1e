/** Large files are written to a database of their own, ahead of the command that names them. */
import 'fake-indexeddb/auto';
import { openDB } from 'idb';
import { expect, onTestFinished, test, vi } from 'vitest';
import { makeDraft } from '../../src/client/draft.ts';
import { connect } from '../../src/client/index.ts';
import { MAX_PAYLOAD_BYTES } from '../../src/protocol/limits.ts';
import { randomId } from '../../src/protocol/names.ts';
import { LargeFiles } from '../../src/storage/large-files.ts';
import { answerCall } from '../../src/worker/calls.ts';
import { eventually, startOwner } from '../support/owner.ts';

const blobs = [new Blob(['pixels'])];

async function openFiles(account) {
  const db = await openDB(`tabpost-files:${account}`, 1, { upgrade: (db) => db.createObjectStore('files') });
  onTestFinished(() => db.close());
  return db;
}

async function start() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const rig = await startOwner({ transport: { open: () => ({ send() {} }) } });
  const { owner, tab } = rig;
  const send = vi.spyOn(owner.tabs, 'send');
  const answers = () => send.mock.calls.map(([, message]) => message).filter(({ t }) => t === 'answer');
  const call = (name, ...args) =>
    answerCall(owner, tab, { t: 'call', id: 1, name, args }).then(() => answers().at(-1));
  return { ...rig, call, files: await openFiles(owner.account) };
}

/** As a frozen worker's open transaction does. */
function block(files) {
  const { store } = files.transaction('files', 'readwrite');
  let isBlocked = true;
  onTestFinished(() => {
    isBlocked = false;
  });
  void (async () => {
    while (isBlocked) await store.count();
  })();
}

/** Lets time pass until it settles, for two minutes at most. */
async function soon(promise) {
  let outcome = 'hangs';
  void promise.then((value) => {
    outcome = value;
  });
  for (let second = 0; second < 120 && outcome === 'hangs'; second++) {
    await new Promise(setImmediate);
    await vi.advanceTimersByTimeAsync(1000);
  }
  return outcome;
}

test('a sign-out leaves no file that was written for a command which never came', async () => {
  const { call, files } = await start();
  await call('stage', blobs);
  expect(await files.count('files')).toBe(1);
  await call('signOut', true);
  expect(await files.count('files')).toBe(0);
});

test('a sign-out leaves no file that another tab is just saving', async () => {
  const { call, files } = await start();
  await Promise.all([call('stage', blobs), call('signOut', true)]);
  expect(await files.count('files')).toBe(0);
});

test('a file whose command does not come gives its room back, and the others stay', async () => {
  const { call, command, files, owner } = await start();
  const [used, late] = [(await call('stage', blobs)).value, (await call('stage', blobs)).value];
  await command({ t: 'set', local: { key: 'a', at: 1, value: 1, blob: blobs[0] }, staged: used });
  await vi.advanceTimersByTimeAsync(60_000);
  await eventually(async () => expect(await files.getAllKeys('files')).toEqual(used));

  const draft = makeDraft('lane', 'photo', blobs, {});
  await command({ t: 'send', draft, blobs, staged: late });
  expect(await (await owner.database.get('blobs', `${draft.randomId}:0`)).text()).toBe('pixels');
});

test('neither a save nor a sign-out waits for ever for the database of files', async () => {
  const { call, files } = await start();
  block(files);
  expect(await soon(call('stage', blobs))).toMatchObject({ error: { code: 'storage-blocked' } });
  expect(await soon(call('signOut', true))).toEqual({ t: 'answer', id: 1 });
});

test('a file that is saved during a sweep is still removed in the end', async () => {
  const account = randomId();
  const [reading, slow] = [Promise.withResolvers(), Promise.withResolvers()];
  let stubs = [];
  const main = {
    noteUse: async () => undefined,
    async files() {
      const found = stubs;
      reading.resolve();
      await slow.promise;
      return found;
    },
  };
  const large = new LargeFiles(account, main, true, new AbortController().signal);
  await reading.promise;
  stubs = (await large.stage(blobs)).map((id) => large.stubOf(id));
  large.committed(stubs);
  slow.resolve();
  await large.tidy();
  const files = await openFiles(account);
  expect(await files.count('files')).toBe(1);

  stubs = [];
  large.committed([undefined]);
  await eventually(async () => expect(await files.count('files')).toBe(0));
});

test.for([
  ['entries', 100_000, 1],
  ['bytes', 256, MAX_PAYLOAD_BYTES - 2],
])("sends that wait behind a large file count against the outbox's limit on %s", ([, most, length]) => {
  const client = connect({ account: 'alice', worker: () => undefined });
  const text = 'x'.repeat(length);
  client.send('lane', 'video', { files: [new Blob([new Uint8Array(5e6)])] });
  expect(() => {
    for (let sent = 0; sent < most; sent++) client.send('lane', text);
  }).toThrow(expect.objectContaining({ code: 'outbox-full' }));
});
