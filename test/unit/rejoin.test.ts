import { expect, test, vi } from 'vitest';
import { BaseClient } from '../../src/client/client.ts';
import { defineView } from '../../src/core/define-view.ts';

const owner = vi.hoisted(() => ({ tell: (_message) => {} }));
vi.mock('../../src/client/session.ts', () => ({
  Session: class {
    constructor(_options, events) {
      owner.tell = events.message;
    }
    post() {}
  },
}));

const sum = defineView({
  name: 'sum',
  version: 1,
  keyOf: () => 'all',
  initial: () => 0,
  apply: (total, { by }) => total + by,
});

test('a tab that learns of an entry and of its update in one welcome counts it once', () => {
  const view = new BaseClient({ account: 'ann' }).view(sum, 'all');
  const welcome = (at, fields) =>
    owner.tell({ t: 'welcome', position: { log: 'log', at }, entries: [], local: [], ...fields });
  welcome(0);
  owner.tell({ t: 'views', news: [{ view: 'sum', key: 'all', status: 'ready', arrived: [], state: '0' }] });

  const sent = (randomId, by) => ({ randomId, lane: 'a', payload: { by }, order: by, state: 'sent' });
  welcome(1, {
    missed: [{ stream: 'account', pts: 1, randomId: 'arrived', data: { by: 1 } }],
    entries: [sent('arrived', 1), sent('awaited', 10)],
  });
  expect([view.state, view.value]).toEqual([1, 11]);
});
