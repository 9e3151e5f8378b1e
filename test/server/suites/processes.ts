import { describe, expect, it, onTestFinished } from 'vitest';
import { startChatServer } from '../../support/chat-server.ts';
import { range } from '../support/app.ts';
import { Client } from '../support/client.ts';

export async function startProcess(options) {
  const server = await startChatServer(options);
  onTestFinished(() => server.stop());
  return server;
}

function deposit(server, key, headers) {
  return fetch(`${server.url}/deposit`, {
    method: 'POST',
    headers: { cookie: 'user=ann', 'idempotency-key': key, ...headers },
    body: JSON.stringify({ amount: 100 }),
  }).then(async (response) => `${response.status} ${await response.text()}`);
}

/** `sharedStorage` gives the options that put two processes on one database. */
export function processes(sharedStorage) {
  describe('two processes', () => {
    async function start() {
      const options = await sharedStorage();
      return Promise.all([startProcess(options), startProcess(options)]);
    }

    it('add 100 once for 50 concurrent copies, also when one is killed midway', async () => {
      const [first, second] = await start();
      const copies = await Promise.all(range(50).map((n) => deposit(n % 2 ? first : second, 'one')));
      expect(copies).toEqual(Array(50).fill('201 {"balance":100}'));

      // The first process has added to the balance, and dies before its commit with copies waiting in both.
      const doomed = [deposit(first, 'two', { 'x-hang': '1' })];
      await expect.poll(() => first.logs, { timeout: 10_000 }).toContain('hanging');
      doomed.push(...range(24).map(() => deposit(first, 'two')));
      const settled = Promise.allSettled(doomed);
      const survivors = Promise.all(range(25).map(() => deposit(second, 'two')));
      await first.kill();
      expect((await settled).map(({ status }) => status)).toEqual(Array(25).fill('rejected'));
      expect(await survivors).toEqual(Array(25).fill('201 {"balance":200}'));

      await first.start();
      expect(await deposit(first, 'two')).toBe('201 {"balance":200}');
      expect(await first.sql('SELECT amount FROM balances')).toEqual([{ amount: 200 }]);
    });

    it("push each other's updates", async () => {
      const [first, second] = await start();
      const ann = await Client.overWebSocket(first.socketUrl);
      await ann.hello('ann');
      await second.post('general', 'bob', 3);
      expect((await ann.untilUpdates('channel:general', 3)).map(({ pts }) => pts)).toEqual([1, 2, 3]);
    });
  });
}
