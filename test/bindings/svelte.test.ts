// @vitest-environment jsdom
import { hydrate, mount, unmount } from 'svelte';
import { startTestApp } from 'tabpost/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import Features from './Features.svelte';
import { testChatFeatures } from './features-suite.ts';
import Probe from './Probe.svelte';
import { reactive } from './reactive.svelte.js';
import { EMPTY, totals } from './state.ts';
import { testBindings } from './suite.ts';

const mounter = (Component) => (target, first, hydrates) => {
  const props = reactive(first);
  if (hydrates) target.innerHTML = `<!--[--><p>${EMPTY}</p><!--]-->`;
  const component = (hydrates ? hydrate : mount)(Component, { target, props });
  return { update: (changes) => Object.assign(props, changes), unmount: () => unmount(component) };
};

describe('in a component', () => testBindings(mounter(Probe)));
testChatFeatures(mounter(Features));

test('a client and all that it gives work inside $state, and so do payloads', async () => {
  const add = { allow: () => true, run: (tx, operation) => tx.publish({ account: tx.account }, operation) };
  const app = await startTestApp({ chats: { a: ['ann'] }, views: [totals], operations: { add } });
  onTestFinished(() => app.close());
  const client = app.connect('ann');
  const held = reactive({ client, chat: client.chat('a'), view: client.view(totals, 'a') });
  expect(held.view.value).toBe(0);
  held.handle = held.client.send('sums', reactive({ type: 'add', to: 'a', amount: 3 }));
  expect(held.view.value).toBe(3);
  expect(await held.handle.settled).toBe('sent');
  expect(await held.chat.send(reactive({ tags: ['x'] })).settled).toBe('sent');
  expect(held.chat.messages).toMatchObject([{ body: { tags: ['x'] } }]);
});
