// @vitest-environment jsdom
import { connect } from 'tabpost';
import { startTestApp } from 'tabpost/testing';
import { useChat } from 'tabpost/vue';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApp, createSSRApp, effectScope, h, reactive, readonly, ref, shallowReactive } from 'vue';
import { testChatFeatures } from './features-suite.ts';
import Features from './features-vue.ts';
import Probe from './probe-vue.ts';
import { EMPTY, totals, worker } from './state.ts';
import { testBindings } from './suite.ts';

const mounter =
  (Component) =>
  (target, first, hydrates, text = EMPTY) => {
    const props = shallowReactive(first);
    if (hydrates) target.innerHTML = `<p>${text}</p>`;
    const root = (hydrates ? createSSRApp : createApp)(() => h(Component, { ...props }));
    root.mount(target);
    return { update: (changes) => Object.assign(props, changes), unmount: () => root.unmount() };
  };

describe('in a component', () => testBindings(mounter(Probe)));
testChatFeatures(mounter(Features));

async function start() {
  const app = await startTestApp({ chats: { a: ['ann'] }, views: [totals] });
  onTestFinished(() => app.close());
  return app;
}

test('a client that already holds messages hydrates with no mismatch', async () => {
  const client = (await start()).connect('ann');
  await client.chat('a').send('early').settled;
  const complaints = vi.spyOn(console, 'error');
  const target = document.createElement('div');
  mounter(Probe)(target, { given: client, id: 'a' }, true, EMPTY.replace('nobody', 'ann'));
  expect(complaints).not.toHaveBeenCalled();
  await expect.poll(() => target.textContent).toContain('early');
});

test("outside a component, as in a store, a chat is followed until the effect scope's end", async () => {
  const app = await start();
  const scope = effectScope();
  const { chat, messages } = scope.run(() => useChat(app.connect('ann'), ref('a')));
  await app.say('ann', 'a', 'hello');
  await expect.poll(() => messages.value).toMatchObject([{ body: 'hello' }]);
  const { value } = chat;
  scope.stop();
  expect(value.status).toBe('opening');
});

test.for([reactive, readonly])(
  'a client and all that it gives work inside %o, and so do payloads',
  async (wrap) => {
    const app = await start();
    const client = app.connect('ann');
    const held = wrap({
      client,
      chat: client.chat('a'),
      outbox: client.outbox,
      view: client.view(wrap(totals), 'a'),
    });
    const body = reactive({ text: 'hi', tags: ['x'] });
    const { handle } = wrap({ handle: held.chat.send(body, wrap({ files: [new File(['x'], 'x.txt')] })) });
    body.tags.push('too late');
    expect(await held.outbox.list()).toMatchObject([{ key: handle.key }]);
    expect(await handle.settled).toBe('sent');
    expect(handle.id).toBe(handle.result.id);
    await expect
      .poll(() => held.chat.messages)
      .toMatchObject([{ state: 'sent', body: { text: 'hi', tags: ['x'] } }]);
    expect(await held.client.query('chat.history', wrap({ chat: 'a' }))).toHaveProperty('messages.length', 1);
    expect(held.view.value).toBe(0);
  },
);

test('a client keeps its account when the reactive options that made it change', async () => {
  await start();
  const options = reactive({ account: 'ann', worker });
  const client = connect(options);
  options.account = 'bob';
  expect(await client.chat('a').send('as ann').settled).toBe('sent');
});
