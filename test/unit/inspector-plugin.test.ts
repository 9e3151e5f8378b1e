/** The plugin inside a real owner, over transports that the browser tests don't have. */
import 'fake-indexeddb/auto';
import { expect, onTestFinished, test } from 'vitest';
import { defineView } from '../../src/core/define-view.ts';
import { explain } from '../../src/inspector/explain.ts';
import { MAX_SETTLED } from '../../src/inspector/hook/entry-trace.ts';
import { inspector } from '../../src/inspector/hook/index.ts';
import { Source } from '../../src/inspector/hook/source.ts';
import { exportReport } from '../../src/inspector/report.ts';
import { eventually, startOwner } from '../support/owner.ts';

const confirm = (host, attempts) =>
  host.outcomes(attempts.map(({ randomId }) => ({ status: 'sent', randomId })));

async function start({ answer = confirm, query = undefined, options = {}, views = [], ...policy } = {}) {
  const rig = { attempts: [], host: undefined };
  const open = (host) => {
    rig.host = host;
    host.ready();
    return {
      send(attempts) {
        rig.attempts = rig.attempts.concat(attempts);
        answer(host, attempts);
      },
      query,
    };
  };
  const { owner, tab, feed, send } = await startOwner({
    transport: { dedupWindowMs: () => Infinity, ...policy, open },
    views,
    plugins: { inspector: inspector(options) },
  });
  return Object.assign(rig, {
    owner,
    tab,
    feed,
    send,
    async watch(gate = async () => {}) {
      const source = new Source(async (request) => {
        await gate();
        return structuredClone(await owner.plugins.get('inspector').call(request, tab));
      });
      onTestFinished(source.subscribe(() => {}));
      await eventually(() => expect(source.state.snapshot).toBeDefined());
      return source;
    },
  });
}

const statesIn = (source) => source.state.snapshot.entries.map(({ state }) => state);

test('a viewer that falls behind the bounded trace is left with no stale row', async () => {
  const rig = await start({ pipelined: true });
  let gate = Promise.resolve();
  const source = await rig.watch(() => gate);
  await source.setFaults({ paused: true });
  await rig.send(Array.from({ length: 3000 }, (_, i) => i));
  await eventually(() => expect(statesIn(source).length).toBe(3000));

  await source.setFaults({ paused: false });
  const { promise, resolve } = Promise.withResolvers();
  gate = promise;
  await eventually(() => expect(rig.owner.outbox.entries.size).toBe(0));
  await rig.owner.read(() => {});
  resolve();
  await eventually(() => expect(new Set(statesIn(source))).toEqual(new Set(['sent'])));
  expect(statesIn(source).length).toBe(MAX_SETTLED);
});

test('a viewer that comes after heavy traffic finds the stuck entry, and the latest sends with their attempts', async () => {
  const rig = await start({
    pipelined: true,
    answer: (host, attempts) =>
      confirm(
        host,
        attempts.filter(({ payload }) => payload !== 'stuck'),
      ),
  });
  await rig.send(['stuck']);
  for (let round = 0; round < 20; round++)
    await rig.send(Array.from({ length: 500 }, () => `round ${round}`));
  await eventually(() => expect(rig.owner.outbox.entries.size).toBe(1));
  await rig.owner.read(() => {});

  const source = await rig.watch();
  await eventually(() => expect(source.state.snapshot.entries.length).toBe(MAX_SETTLED + 1));
  const { snapshot } = source.state;
  expect(explain(snapshot.entries[0], snapshot).reason).toBe("Waiting for the server's reply.");
  expect(snapshot.entries.at(-1)).toMatchObject({ text: 'round 19', history: [{ n: 1, outcome: 'sent' }] });
});

test('large settled payloads are kept by their size, not by their number', async () => {
  const rig = await start({ pipelined: true });
  const source = await rig.watch();
  await rig.send(Array.from({ length: 12 }, () => 'x'.repeat(1e6)));
  await eventually(() => expect(statesIn(source)).toEqual(Array(8).fill('sent')));
});

test('where nothing deduplicates, a lost reply ends as unknown, never as a failure that invites a retry', async () => {
  const rig = await start({ dedupWindowMs: () => 0 });
  const source = await rig.watch();
  await source.setFaults({ loseNextReply: true, autoRetry: false });
  await rig.send(['one', 'two']);
  await eventually(() => expect(statesIn(source)).toEqual(['unknown', 'queued']));
  expect(rig.attempts.map(({ payload }) => payload)).toEqual(['one']);
});

test('a source with an opaque cursor loses nothing and keeps its order while a reply is lost', async () => {
  const rig = await start();
  const source = await rig.watch();
  await source.setFaults({ loseNextReply: true, droppedUpdates: 1 });
  const [randomId] = await rig.send(['mine']);
  rig.host.append('events', [{ data: 'mine', randomId }], 'a');
  rig.host.append('events', [{ data: 'theirs' }], 'b');
  const received = () => rig.feed.flatMap(({ data }) => data ?? []);
  await rig.owner.read(() => {});
  expect(received()).toEqual([]);
  await eventually(() => expect(received()).toEqual(['mine', 'theirs']));
  expect(rig.attempts).toHaveLength(2);
});

test('an answer that names a send whose reply was lost waits for its retry, and no other does', async () => {
  const pages = {
    other: () => [],
    own: () => rig.attempts.slice(0, 1).map(({ randomId }) => ({ randomId })),
  };
  const rig = await start({ query: async (name) => pages[name]() });
  const source = await rig.watch();
  await source.setFaults({ loseNextReply: true, autoRetry: false });
  await rig.send(['lost']);
  await eventually(() => expect(rig.attempts).toHaveLength(1));

  const answered = [];
  const ask = (name) => rig.owner.backend.query(name, null).then(() => answered.push(name));
  const own = ask('own');
  await ask('other');
  await eventually(() => expect(statesIn(source)).toEqual(['unknown']));
  expect(answered).toEqual(['other']);
  await source.act({ t: 'retry', randomIds: [rig.attempts[0].randomId] });
  await own;
  expect(rig.attempts).toHaveLength(2);
});

test('lowering the latency lets nothing overtake', async () => {
  const rig = await start({ pipelined: true });
  const source = await rig.watch();
  await source.setFaults({ latencyMs: 60_000 });
  await rig.send([1]);
  await rig.send([2]);
  expect(rig.attempts).toEqual([]);
  await source.setFaults({ latencyMs: 0 });
  await rig.send([3]);
  expect(rig.attempts.map(({ payload }) => payload)).toEqual([1, 2, 3]);
});

test("one viewer's faults end without touching another's", async () => {
  const rig = await start();
  const [panel, lab] = await Promise.all([rig.watch(), rig.watch()]);
  await panel.setFaults({ offline: true, latencyMs: 100 });
  await lab.setFaults({ latencyMs: 300 });
  await panel.releaseFaults();
  await eventually(() => expect(panel.state.faults).toMatchObject({ offline: false, latencyMs: 300 }));
});

test('a retry from the panel ends a backoff, but not a wait that the server asked for', async () => {
  const error = { code: 'busy', message: 'Busy.' };
  const rig = await start({
    answer: (host, [{ randomId }]) => host.outcomes([{ status: 'retry', randomId, error, waitMs: 600_000 }]),
  });
  const source = await rig.watch();
  const randomIds = await rig.send(['one']);
  await source.act({ t: 'retry', randomIds });
  await eventually(() => {
    const { snapshot } = source.state;
    expect(explain(snapshot.entries[0], snapshot).reason).toMatch(
      /^The server asked to wait (9|10) min: Busy/,
    );
  });
  expect(rig.attempts).toHaveLength(1);
});

test("an export has no text unless asked, even where the server's error quotes it", async () => {
  const error = { code: 'banned', message: 'The word "rhubarb" is banned.' };
  const rig = await start({
    answer: (host, [{ randomId }]) => host.outcomes([{ status: 'rejected', randomId, error }]),
  });
  const source = await rig.watch();
  await rig.send([{ type: 'post', text: 'rhubarb', password: 'hunter2' }]);
  await eventually(() => expect(statesIn(source)).toEqual(['failed']));

  const bare = await exportReport(source);
  expect(JSON.stringify(bare)).not.toMatch(/rhubarb|hunter2/);
  expect(bare.entries).toMatchObject([{ name: 'post', reason: 'It failed: banned.' }]);
  const full = await exportReport(source, { includeText: true });
  expect(full.entries[0].payload).toEqual({ type: 'post', text: 'rhubarb', password: '[redacted]' });
});

test('a redactor that throws hides the payload and leaves the entry listed', async () => {
  const fail = () => JSON.parse('');
  const rig = await start({ options: { redactPayload: fail, text: fail, name: fail } });
  const randomIds = await rig.send([{ text: 'private' }]);
  const source = await rig.watch();
  expect(source.state.snapshot.entries).toMatchObject([{ name: 'operation', text: undefined }]);
  expect(await source.details(randomIds)).toEqual([{ randomId: randomIds[0], payload: null }]);
});

test('a view whose reducer throws is listed as stale, and an export has only the code of its error', async () => {
  const apply = (_state, text) => JSON.parse(text);
  const load = () => new Promise(() => {});
  const view = defineView({ name: 'notes', version: 1, keyOf: () => 'all', initial: () => [], apply, load });
  const rig = await start({ views: [view] });
  const source = await rig.watch();
  rig.owner.receive(rig.tab, { t: 'open', address: { view: 'notes', version: 1, key: 'all' } });
  await eventually(() =>
    expect(source.state.snapshot.views).toMatchObject([{ loading: true, stale: false }]),
  );
  rig.host.append('main', [{ data: 'rhubarb' }], 'a');
  const error = { code: 'view-failed', message: expect.stringContaining('rhubarb') };
  await eventually(() => expect(source.state.snapshot.views).toMatchObject([{ stale: true, error }]));
  expect(JSON.stringify(await exportReport(source))).not.toContain('rhubarb');
});
