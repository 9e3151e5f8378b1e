import 'fake-indexeddb/auto';
import { defineView } from 'tabpost';
import { startWorker } from 'tabpost/worker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ViewRecord } from '../../src/core/view-record.ts';
import { eventually, startOwner } from '../support/owner.ts';

const viewOf = (options) =>
  defineView({
    name: 'a',
    version: 1,
    keyOf: () => 'key',
    initial: () => 0,
    apply: (sum) => sum + 1,
    ...options,
  });
const recordOf = (view) =>
  new ViewRecord(view, 'key', { account: 'ann', isInOutbox: () => false, report() {} });

test('a closed record is fetched again when the update of its send never came', async () => {
  let sum = 0;
  const view = viewOf({ idempotent: true, load: () => ({ state: sum, at: { main: '1' } }) });
  const open = (host) => {
    host.append('main', [], '1');
    host.ready();
    return {
      send([{ randomId }]) {
        sum += 1;
        host.outcomes([{ status: 'sent', randomId }]);
      },
    };
  };
  const { owner, tab, send } = await startOwner({ views: [view], transport: { open } });
  const address = { view: 'a', version: 1, key: 'key' };
  const shows = (state) =>
    eventually(() =>
      expect([...owner.views.records]).toMatchObject([{ record: { status: 'ready', state } }]),
    );
  owner.receive(tab, { t: 'open', address });
  await shows(0);
  owner.receive(tab, { t: 'close', address });
  await send([{}]);
  await eventually(() => expect(owner.outbox.confirmed.size).toBe(1));
  await owner.read(() => undefined);

  vi.setSystemTime(Date.now() + 91_000);
  onTestFinished(() => vi.useRealTimers());
  await owner.read(() => undefined);
  expect(owner.outbox.entries.size).toBe(0);
  owner.receive(tab, { t: 'open', address });
  await shows(1);
});

test('with no updates, a sent entry can leave null as the state', () => {
  const record = recordOf(viewOf({ overlay: () => null }));
  record.take({ randomId: '1', state: 'sent', operation: {} });
  expect(record.state).toBe(null);
});

test('a load fails if the reducer throws on all of it', () => {
  const record = recordOf(viewOf({ apply: (sum, { by }) => sum + by }));
  expect(() => record.fill(0, [null, null])).toThrow(TypeError);
  record.fill(0, [null, { by: 2 }]);
  expect(record.state).toBe(2);
});

test('two views with one name are refused', () => {
  expect(() => startWorker({ views: [viewOf(), viewOf()], transport: {} })).toThrow(
    'Two views have the name "a"',
  );
});
