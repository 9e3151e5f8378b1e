import { expect, test, vi } from 'vitest';
import { LOGIN_CHANGED, Logins } from '../../src/extension/host/logins.ts';

test('an entry that was parked behind another is tried again once that has gone, and not before', async () => {
  const parked = (key, shownAt) => ({ key, lane: 'a', shownAt, state: 'failed', error: LOGIN_CHANGED });
  const [first, second] = [parked('first', 1), parked('second', 2)];
  const outbox = { entries: [first, second], retry: vi.fn() };
  const people = {
    current: 'new',
    get: () => ({}),
    lookClosely() {},
    authorOf: () => 'old',
    relation: () => 'unsure',
  };
  const logins = new Logins({ client: { outbox }, people });
  for (const { key } of outbox.entries) await logins.clear({ randomId: key, lane: 'a', payload: {} }, {}, {});
  logins.review();
  expect(outbox.retry).not.toHaveBeenCalled();

  outbox.entries = [second];
  logins.review();
  expect(outbox.retry.mock.calls).toEqual([['second']]);
});
