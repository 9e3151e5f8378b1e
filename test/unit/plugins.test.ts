import 'fake-indexeddb/auto';
import { expect, test, vi } from 'vitest';
import { parseServerFrame } from '../../src/protocol/parse-server-frame.ts';
import { Database } from '../../src/storage/database.ts';
import { startOwner } from '../support/owner.ts';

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
