/** A real owner with one tab, in Node. The test imports fake-indexeddb. */
import { onTestFinished, vi } from 'vitest';
import { makeDraft } from '../../src/client/draft.ts';
import { announceLife } from '../../src/protocol/liveness.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../../src/protocol/names.ts';
import { Owner } from '../../src/worker/owner.ts';

export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 10 });

export async function startOwner(options, account = randomId()) {
  const lifetime = new AbortController();
  const tab = randomId();
  /** What the tab has been sent of the feed. */
  const feed = [];
  /** Each status that it has been sent, and how much of the feed it had by then. */
  const statuses = [];
  await announceLife(tab, lifetime.signal);
  const owner = await Owner.start({
    account,
    options: { build: 'test', ...options },
    signal: lifetime.signal,
    stop: () => lifetime.abort(),
    deliver(_tab, messages) {
      for (const { t, json, status } of messages) {
        if (t === 'feed') feed.push(...JSON.parse(json));
        if (t === 'status') statuses.push({ ...status, items: feed.length });
        if (t === 'token') owner.receive(tab, { t: 'token' });
      }
    },
  });
  onTestFinished(() => lifetime.abort());
  owner.receive(tab, { t: 'hello', id: 1, version: TAB_PROTOCOL_VERSION });

  let n = 0;
  /** Resolves once they are stored. */
  function command(...bodies) {
    owner.receive(tab, { t: 'commands', tab, commands: bodies.map((body) => ({ ...body, n: ++n })) });
    return owner.read(() => undefined);
  }
  async function send(payloads) {
    const drafts = payloads.map((payload) => makeDraft('lane', payload, [], {}));
    await command(...drafts.map((draft) => ({ t: 'send', draft })));
    return drafts.map((draft) => draft.randomId);
  }
  return { owner, tab, feed, statuses, command, send };
}
