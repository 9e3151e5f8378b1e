/** What the hooks for `tabpost/chat` must do in every framework. */
import { announcer, chatListView, isWatched, quotesView } from 'tabpost/chat';
import { startTestApp } from 'tabpost/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';

/** `mount` renders a component that calls each hook for the chat `id`, and hands the results to `onRender`. */
export function testChatFeatures(mount) {
  describe('chat features', () => {
    let app;
    let client;
    let shown;
    let mounted;
    let onIncoming;

    beforeEach(async () => {
      const chats = { a: ['ann', 'bob'], b: ['ann', 'bob'] };
      app = await startTestApp({ chats, views: [chatListView, quotesView], plugins: { announcer } });
      client = app.connect('ann');
      onIncoming = vi.fn();
      shown = undefined;
      const onRender = (state) => {
        shown = state;
      };
      mounted = mount(document.createElement('div'), { client, id: 'a', onIncoming, onRender });
      await expect.poll(() => shown).toMatchObject({ list: { status: 'ready' }, draft: { loaded: true } });
    });
    afterEach(async () => {
      mounted.unmount();
      await app.close();
    });

    test('the chat list follows a message, which the latest listener hears of once', async () => {
      const next = vi.fn();
      mounted.update({ onIncoming: next });
      await app.say('bob', 'b', 'psst');
      await expect.poll(() => shown.list.chats[0]).toMatchObject({ id: 'b', unread: 1 });
      await expect.poll(() => next.mock.calls).toMatchObject([[{ chat: 'b', watched: false }]]);
      expect(onIncoming).not.toHaveBeenCalled();
    });

    test('a chat is watched while it is the one shown', async () => {
      const watched = () => Promise.all(['a', 'b'].map((id) => isWatched(client, id)));
      await expect.poll(watched).toEqual([true, false]);
      mounted.update({ id: 'b' });
      await expect.poll(watched).toEqual([false, true]);
      mounted.update({ client: undefined });
      await expect.poll(watched).toEqual([false, false]);
    });

    test('a draft shows its text and its quote, and stays with its chat', async () => {
      const { id } = await app.say('bob', 'a', 'question');
      shown.draft.draft.setText('answer');
      shown.draft.draft.setReplyTo({ key: String(id), id, state: 'sent' });
      await expect
        .poll(() => shown)
        .toMatchObject({
          draft: { text: 'answer', replyTo: id },
          quote: { status: 'ready', message: { body: 'question' } },
        });
      mounted.update({ id: 'b' });
      await expect.poll(() => shown).toMatchObject({ draft: { text: '' }, quote: { status: 'none' } });
      expect([...shown.drafts.keys()]).toEqual(['a']);
    });

    test('a streamed text grows, and ends whole', async () => {
      const second = Promise.withResolvers();
      async function* generate() {
        yield 'Once';
        yield await second.promise;
      }
      await app.server.transaction((tx) => app.chat.stream(tx, 'a', { from: 'bot', body: '' }, generate));
      await expect.poll(() => shown.text).toBe('Once');
      second.resolve(' more');
      await app.chat.idle();
      await expect.poll(() => shown.text).toBe('Once more');
    });
  });
}
