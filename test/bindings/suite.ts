/** What the hooks of every framework must do. Each framework's test gives the same small component. */
import { startTestApp } from 'tabpost/testing';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { describeState, EMPTY, totals } from './state.ts';

interface Mounted {
  update(props: object): void;
  unmount(): void;
}

/**
 * `mount` renders a component with the props `account`, `id`, `getToken` and `onRender`. It calls `useClient`, follows
 * the chat and the total named `id`, and shows `describeState`. With `markup` it hydrates what the server made.
 */
export function testBindings(
  mount: (target: Element, props: object, markup: boolean) => Mounted | Promise<Mounted>,
) {
  let app;
  let target;
  let renders;
  let mounted: Mounted;
  let complaints;
  const shows = (text) => expect.poll(() => target.textContent).toBe(text);
  const client = () => renders.findLast((state) => state.client).client;
  const render = async (props = {}, markup = false) => {
    const onRender = (state) => void renders.push(state);
    mounted = await mount(target, { account: 'ann', id: 'a', onRender, ...props }, markup);
  };

  beforeEach(async () => {
    const add = { allow: () => true, run: (tx, operation) => tx.publish({ account: tx.account }, operation) };
    app = await startTestApp({
      chats: { a: ['ann'], b: ['ann', 'bob'] },
      views: [totals],
      operations: { add },
    });
    await app.say('ann', 'a', 'in a');
    await app.say('bob', 'b', 'in b');
    target = document.createElement('div');
    renders = [];
    complaints = [vi.spyOn(console, 'error'), vi.spyOn(console, 'warn')];
  });
  afterEach(async () => {
    mounted?.unmount();
    await app.close();
    expect(complaints.flatMap((spy) => spy.mock.calls)).toEqual([]);
    vi.restoreAllMocks();
  });

  test("the server's markup hydrates, and then shows the account's data", async () => {
    await render({}, true);
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    expect(describeState(renders[0])).toBe(EMPTY);
  });

  test('the status, the outbox, a chat and a view follow sends through an outage', async () => {
    await render();
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    app.goOffline();
    renders.at(-1).chat.send('mine');
    client().send('sums', { type: 'add', to: 'a', amount: 2 });
    await shows('ann|offline|2 waiting|ready: in a,mine|ready: 2');
    await app.send('ann', 'sums', { type: 'add', to: 'a', amount: 5 });
    app.goOnline();
    await shows('ann|online|0 waiting|ready: in a,mine|ready: 7');
    client().send('sums', { type: 'add', to: 'a', amount: null });
    await shows('ann|online|0 waiting|ready: in a,mine|ready: null');
  });

  test('a new key closes the old chat and view, and no render mixes the two', async () => {
    await render();
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    const { chat, view } = renders.at(-1);
    mounted.update({ id: 'b' });
    await shows('ann|online|0 waiting|ready: in b|ready: 0');
    expect([chat.status, view.status]).toEqual(['opening', 'opening']);
    expect(renders.filter(({ id, messages }) => messages.some(({ body }) => body !== `in ${id}`))).toEqual(
      [],
    );
    mounted.update({ id: undefined });
    await shows('ann|online|0 waiting|opening: |opening: 0');
  });

  test('new options for the same account keep the client and its views, and bring their getToken', async () => {
    await render({ getToken: () => 'old' });
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    const before = renders.at(-1);
    const getToken = vi.fn();
    mounted.update({ getToken });
    const reconnect = () => {
      app.server.disconnect('ann');
      return getToken;
    };
    await expect.poll(reconnect, { interval: 200 }).toHaveBeenCalled();
    expect(renders.at(-1).client).toBe(before.client);
    expect(renders.at(-1).view).toBe(before.view);
  });

  test('a new account closes the old client and never renders its data, and so does signing out', async () => {
    await render();
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    const first = client();
    mounted.update({ account: 'bob' });
    await shows('bob|online|0 waiting|forbidden: |ready: 0');
    expect(first.status.connection).toBe('closed');
    const asBob = renders.filter(({ account }) => account === 'bob');
    expect(asBob.filter((state) => state.client === first || state.messages.length > 0)).toEqual([]);
    const second = client();
    mounted.update({ account: undefined });
    await shows(EMPTY);
    await expect.poll(() => second.status.connection).toBe('closed');
  });

  test('unmounting closes the client, and its last send still arrives', async () => {
    await render();
    await shows('ann|online|0 waiting|ready: in a|ready: 0');
    renders.at(-1).chat.send('last words');
    mounted.unmount();
    mounted = undefined;
    await expect.poll(() => client().status.connection).toBe('closed');
    const chat = app.connect('ann').chat('a');
    await expect.poll(() => chat.messages.at(-1)).toMatchObject({ body: 'last words', state: 'sent' });
  });
}
