import { expect, test } from 'vitest';
import { Subscriptions } from '../../src/client/subscriptions.ts';

test("a join or leave without data is not among the updates, whose data has the app's type", () => {
  const subscriptions = new Subscriptions({ call: async (_name, _args, begin) => begin([]) });
  subscriptions.jump({ log: 'log', at: 0 });
  const updates = [];
  subscriptions.add((event) => updates.push(...event.updates));
  subscriptions.advance([
    { stream: 'seq', pts: 1, data: null, join: 'channel:a' },
    { stream: 'seq', pts: 2, data: 'joined', join: 'channel:b' },
    { stream: 'seq', pts: 3, data: null, leave: 'channel:a' },
    { stream: 'account', pts: 1, data: null },
  ]);
  expect(updates.map(({ stream, pts }) => `${stream} ${pts}`)).toEqual(['seq 2', 'account 1']);
});
