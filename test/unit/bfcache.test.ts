// @vitest-environment jsdom
/** A tab that enters bfcache before it has ever joined an owner. */
import { startTestApp } from 'tabpost/testing';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { readStashes, removeStash, writeStash } from '../../src/client/stash.ts';
import { fakeClock, settle } from '../support/row-server.ts';

beforeEach(fakeClock);

test("learns that its stashed send went out, though the owner has no record of the tab's commands", async () => {
  const attempts = [];
  const open = (host) => {
    host.ready();
    return {
      send([{ randomId }]) {
        attempts.push(randomId);
        host.outcomes([{ status: 'sent', randomId }]);
      },
    };
  };
  const app = await startTestApp({ transport: { open } });
  onTestFinished(() => app.close());
  const client = app.connect('ann');
  const { key, settled } = client.send('lane', { text: 'one' });
  const onSettled = vi.fn();
  settled.then(onSettled);
  dispatchEvent(new PageTransitionEvent('pagehide', { persisted: true }));
  await settle();

  // After site data is cleared, a tab that had seen the entry offers it as its own.
  const [stash] = readStashes('ann');
  removeStash(stash);
  writeStash('ann', 'other', stash.commands);
  app.connect('ann');
  await settle();
  expect(attempts).toEqual([key]);

  dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }));
  await settle();
  expect(attempts).toEqual([key]);
  expect(client.outbox.entries).toEqual([]);
  expect(onSettled).toHaveBeenCalledWith('sent');
});
