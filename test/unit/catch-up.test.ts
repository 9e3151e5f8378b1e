import 'fake-indexeddb/auto';
import { expect, test } from 'vitest';
import { Database } from '../../src/storage/database.ts';
import { eventually, startOwner } from '../support/owner.ts';

test('the status counts only what the tab has been sent of a catch-up, and shows it until the last update', async () => {
  const database = await Database.open('absent', new AbortController().signal, () => {});
  await database.commit([['cursors', 'a', ['a', { pts: 0, tag: '' }]]]);
  // Each slice comes while the one before it is being stored.
  async function difference(stream, { pts }) {
    await new Promise((resolve) => setImmediate(resolve));
    const updates = [{ stream, pts: pts + 1, data: null }];
    return pts < 2 ? { type: 'slice', updates, head: 3 } : { type: 'difference', updates };
  }
  const open = (host) => {
    host.ready({ a: 3 });
    return { send() {}, difference };
  };
  const { feed, statuses } = await startOwner({ transport: { open } }, 'absent');
  await eventually(() => expect(feed).toHaveLength(3));

  const since = statuses.filter(({ items }) => items > 0);
  expect(since.length).toBeGreaterThan(1);
  expect(since.map(({ catchUp }) => catchUp?.done ?? 3)).toEqual(since.map(({ items }) => items));
});
