import { expect } from 'vitest';
import { pass } from '../support/frame-proxy.ts';
import { goOffline, goOnline, hiddenAndFront, openTab, seen, test, WORKERS } from '../support/real-tabs.ts';

const states = () => chat.messages.map(({ body, state }) => `${body.text}:${state}`);

test.for(WORKERS)(
  'with %s, any tab retries, cancels and edits, and hears of a late cancel',
  async ([, query], { world }) => {
    const { server, wire } = world;
    const tabs = await hiddenAndFront(world, query);
    const [hidden, front] = tabs;
    const everywhere = async (...expected) => {
      for (const tab of tabs) await seen(tab, states).toEqual(expected);
    };
    await server.fail('a', { permanent: true });
    await front.evaluate(() => chat.send({ text: 'a' }).settled);
    await everywhere('a:failed');
    await server.heal();
    expect(await hidden.evaluate(() => chat.retry(chat.messages[0].key).settled)).toBe('sent');

    await goOffline(world, front);
    await hidden.evaluate(() => chat.send({ text: 'b' }).saved);
    await everywhere('a:sent', 'b:pending');
    expect(await front.evaluate(() => chat.cancel(chat.messages[1].key).settled)).toBe('cancelled');
    for (const [index, tab] of [front, front, hidden].entries()) {
      const edit = (text) => {
        globalThis.edit = chat.edit(chat.messages[0].key, { text });
        return globalThis.edit.saved;
      };
      await tab.evaluate(edit, `edit ${index}`);
    }
    await everywhere('edit 2:sent');
    await goOnline(world, front);
    for (const tab of tabs) expect(await tab.evaluate(() => edit.settled)).toBe('sent');
    expect(wire.attempts.filter(({ payload }) => payload.type === 'chat.edit')).toMatchObject([
      { payload: { body: { text: 'edit 2' } } },
    ]);

    wire.down = () => {};
    await front.evaluate(() => chat.send({ text: 'c' }).saved);
    await expect.poll(() => server.texts()).toEqual(['edit 2', 'c']);
    await goOffline(world, front);
    await hidden.evaluate(() => {
      globalThis.cancel = chat.cancel(chat.messages[1].key);
      return cancel;
    });
    wire.down = pass;
    await goOnline(world, front);
    expect(await hidden.evaluate(() => cancel.settled)).toBe('sent');
    await everywhere('edit 2:sent', 'c:sent');
    expect(await front.evaluate(() => chat.cancel(chat.messages[1].key).settled)).toBe('sent');
  },
);

test.for(WORKERS)(
  "with %s, a moderator's edit and delete reach every tab, and a device that was away never gets the text",
  async ([, query], { world }) => {
    const { server } = world;
    const tabs = await hiddenAndFront(world, query);
    const post = (...texts) =>
      server.post(
        'general',
        'bob',
        texts.map((text) => ({ text })),
      );
    async function moderate([edited, deleted]) {
      await server.edit('general', edited, { text: 'removed' });
      await server.delete('general', deleted);
    }
    const ids = await post('rude', 'ruder');
    await seen(tabs[0], states).toEqual(['rude:sent', 'ruder:sent']);
    await moderate(ids);
    for (const tab of tabs) await seen(tab, states).toEqual(['removed:sent']);

    await goOffline(world, tabs[1]);
    await moderate(await post('unseen', 'unseen too'));
    await goOnline(world, tabs[1]);
    for (const tab of tabs) await seen(tab, states).toEqual(['removed:sent', 'removed:sent']);
    const heard = await tabs[0].evaluate(() => JSON.stringify(app.events));
    expect(heard).toContain('ruder');
    expect(heard).not.toContain('unseen');
  },
);

function followQuotes(page) {
  return page.evaluate(() => {
    const replies = chat.messages.filter(({ replyTo }) => replyTo);
    globalThis.quotes = replies.map((reply) => app.quoteOf(client, chat.id, reply));
    for (const quote of quotes) quote.subscribe(() => {});
  });
}
const quoted = () => quotes.map(({ status, message }) => message?.body.text ?? status);

test.for(WORKERS)(
  'with %s, quotes of old messages load, follow edits and deletes, and are kept',
  async ([, query], { world }) => {
    const { server } = world;
    await server.join('general', 'ann');
    const ids = await server.post('general', 'bob', 300);
    const tabs = await hiddenAndFront(world, query);
    const targets = [...ids.slice(0, 3), ids.at(-1)];
    await tabs[1].evaluate(
      (all) => Promise.all(all.map((id) => chat.send({ text: 're' }, { replyTo: { id } }).settled)),
      targets,
    );
    await server.delete('general', ids[2]);
    for (const tab of tabs) {
      await seen(tab, () => chat.messages.filter(({ replyTo }) => replyTo).length).toBe(4);
      await followQuotes(tab);
      await seen(tab, quoted).toEqual(['post 1', 'post 2', 'deleted', 'post 300']);
    }
    expect(await tabs[0].evaluate(() => chat.messages[0].position)).toBeGreaterThan(3);
    const asked = world.wire.frames('query').filter(({ name }) => name === 'chat.quotes');
    // Both tabs' missing quotes come in one request.
    expect(asked.filter(({ params }) => params.ids.some((id) => ids.slice(0, 2).includes(id)))).toHaveLength(
      1,
    );

    await server.edit('general', ids[0], { text: 'edited' });
    await server.delete('general', ids.at(-1));
    for (const tab of tabs) await seen(tab, quoted).toEqual(['edited', 'post 2', 'deleted', 'deleted']);
    world.link.offline();
    for (const tab of tabs) await tab.close();
    const tab = await openTab(world, query, 'offline');
    await followQuotes(tab);
    await seen(tab, quoted).toEqual(['edited', 'post 2', 'deleted', 'deleted']);

    await server.delete('general', ids[1]);
    await server.prune();
    await goOnline(world, tab);
    await seen(tab, quoted).toEqual(['edited', 'deleted', 'deleted', 'deleted']);
  },
);
