/** A real session and a real owner. The worker between them is a stand-in that can keep what it should relay. */
import 'fake-indexeddb/auto';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Session } from '../../src/client/session.ts';
import { defineView } from '../../src/core/define-view.ts';
import { announceLife } from '../../src/protocol/liveness.ts';
import { randomId } from '../../src/protocol/names.ts';
import { Owner } from '../../src/worker/owner.ts';
import { eventually } from '../support/owner.ts';

const worker = vi.hoisted(() => ({ events: undefined, relay: undefined }));
vi.mock('../../src/client/worker-supervisor.ts', () => ({
  WorkerSupervisor: class {
    constructor(_options, _tab, events) {
      worker.events = events;
    }
    post = (_owner, messages) => worker.relay(messages);
    recovered() {}
  },
}));
vi.stubGlobal('addEventListener', () => {});
vi.stubGlobal('localStorage', { length: 0 });

const view = defineView({
  name: 'a',
  version: 1,
  keyOf: () => 'key',
  initial: () => 0,
  apply: (sum) => sum + 1,
});
const address = { view: 'a', version: 1, key: 'key' };

async function startTab() {
  const lifetime = new AbortController();
  const account = randomId();
  const owner = await Owner.start({
    account,
    options: { views: [view], transport: { open: () => ({ send() {} }) } },
    signal: lifetime.signal,
    stop: () => lifetime.abort(),
    deliver: (_tab, messages) => worker.events.deliver(owner.id, messages),
  });
  const session = new Session(
    { account },
    {
      state: () => ({}),
      message: ({ t }) => t === 'welcome' && session.post({ t: 'open', address }),
      failed() {},
    },
  );
  onTestFinished(() => {
    session.close(false);
    lifetime.abort();
  });
  await announceLife(session.tab, lifetime.signal);
  session.start();
  return {
    session,
    toOwner: (messages) => messages.map((message) => owner.receive(session.tab, message)),
    replaceWorker(relay) {
      worker.relay = relay;
      worker.events.replaced();
      worker.events.deliver(owner.id, [{ t: 'owner' }]);
    },
    openKeys: () => owner.read(() => [...owner.views.records].map(({ record }) => record.key)),
  };
}

test.each(['hello', 'close'])(
  'a view stays open when a replaced worker relays an old %s late',
  async (kind) => {
    const { session, toOwner, replaceWorker, openKeys } = await startTab();
    const kept = [];
    replaceWorker((messages) =>
      messages.some(({ t }) => t === kind) ? kept.push(...messages) : toOwner(messages),
    );
    if (kind === 'close') {
      await session.call('flush', []);
      session.post({ t: 'close', address });
    }
    await eventually(() => expect(kept).toMatchObject([{ t: kind }]));
    replaceWorker(toOwner);
    await eventually(async () => expect(await openKeys()).toEqual(['key']));
    await session.call('flush', []);

    toOwner(kept);
    expect(await openKeys()).toEqual(['key']);
  },
);
