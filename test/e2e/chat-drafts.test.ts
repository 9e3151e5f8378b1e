import { expect } from 'vitest';
import {
  goOffline,
  goOnline,
  hiddenAndFront,
  openTab,
  seen,
  test,
  WORKERS,
  whenLoaded,
} from '../support/real-tabs.ts';

async function content() {
  const { text, replyTo, files } = app.draftOf(client, 'general');
  return [
    text,
    replyTo ?? null,
    ...(await Promise.all(files.map(async (file) => `${file.name}=${await file.text()}`))),
  ];
}
const EMPTY = ['', null];

test.for(WORKERS)(
  'with %s, a draft is shared, outlives its tabs, and becomes one send',
  async ([, query], { world }) => {
    const [id] = await world.server.post('general', 'bob', 1);
    const [hidden, front] = await hiddenAndFront(world, query);
    await seen(front, () => chat.messages.length).toBe(1);
    const atOnce = await front.evaluate(() => {
      const draft = app.draftOf(client, 'general');
      const heard = [];
      draft.subscribe(() => heard.push(draft.text));
      for (const text of ['H', 'He', 'Hej 👋']) draft.setText(text);
      draft.setReplyTo(chat.messages[0]);
      draft.addFiles([new File(['1'], 'a.txt'), new File(['2'], 'b.txt')]);
      draft.removeFile(draft.files[0]);
      return heard.slice(0, 3);
    });
    expect(atOnce).toEqual(['H', 'He', 'Hej 👋']);
    await seen(hidden, content).toEqual(['Hej 👋', id, 'b.txt=2']);
    await hidden.evaluate(() => app.draftOf(client, 'general').addFiles([new File(['3'], 'c.txt')]));
    const whole = ['Hej 👋', id, 'b.txt=2', 'c.txt=3'];
    await seen(front, content).toEqual(whole);
    await hidden.close();
    await front.close();

    const [other, sender] = await hiddenAndFront(world, query);
    expect(await sender.evaluate(content)).toEqual(whole);
    expect(await sender.evaluate(() => [...app.draftList(client).drafts.keys()])).toEqual(['general']);
    await sender.evaluate(() => app.draftOf(client, 'general').send({ text: 'Hej 👋' }).settled);
    for (const tab of [sender, other]) await seen(tab, content).toEqual(EMPTY);
    const [, message, ...rest] = await world.server.messages();
    expect([message, ...rest]).toMatchObject([{ body: { text: 'Hej 👋' }, replyTo: id }]);
    const read = async ({ name, media }) =>
      `${name}=${await (await fetch(`${world.server.url}/media/${media}`)).text()}`;
    expect(await Promise.all(message.files.map(read))).toEqual(whole.slice(2));
  },
);

test('what a closing tab never got to the worker is kept: the last keys, and a send with its files', async ({
  world,
}) => {
  const tab = await openTab(world);
  await tab.evaluate(() => app.draftOf(client, 'general').addFiles([new File(['1'], 'a.txt')]));
  await tab.evaluate(() => client.outbox.list());
  async function actAndReload(act) {
    await tab.evaluate(() => {
      MessagePort.prototype.postMessage = () => {};
    });
    await Promise.all([
      tab.waitForNavigation(),
      tab.evaluate(`(${act})(app.draftOf(client, 'general')); location.reload()`),
    ]);
    await whenLoaded(tab);
  }

  // Kept one by one, these would not fit in localStorage, and the last would be the ones to go.
  await actAndReload((draft) => {
    for (let length = 1; length <= 5000; length++) draft.setText('x'.repeat(length));
  });
  await seen(tab, content).toEqual(['x'.repeat(5000), null, 'a.txt=1']);
  await actAndReload((draft) => draft.send({ text: 'sent' }));
  await expect
    .poll(() => world.server.messages())
    .toMatchObject([{ body: { text: 'sent' }, files: [{ name: 'a.txt' }] }]);
  expect(await tab.evaluate(content)).toEqual(EMPTY);
});

test('early typing adds to the stored draft, which a sign-out keeps unless it discards', async ({
  world,
}) => {
  const tab = await openTab(world);
  const texts = await tab.evaluate(async () => {
    const signIn = async (user, early) => {
      globalThis.client = app.connect(user);
      const draft = app.draftOf(client, 'general');
      if (early) draft.setText(early);
      await client.outbox.list();
      return draft;
    };
    const texts = [];
    const first = app.draftOf(client, 'general');
    first.setText('Stored. ');
    await client.signOut();
    texts.push(first.text, (await signIn('bob')).text);
    const draft = await signIn('ann', 'Early');
    texts.push(draft.text);
    draft.setText(`${draft.text}!`);
    texts.push(draft.text);
    await client.signOut({ discard: true });
    return [...texts, (await signIn('ann')).text];
  });
  expect(texts).toEqual(['', '', 'Stored. Early', 'Stored. Early!', '']);
});

test('a reply to an unconfirmed message follows it, or goes alone if it was cancelled', async ({ world }) => {
  const tab = await openTab(world);
  await goOffline(world, tab);
  await tab.evaluate(async () => {
    const draft = app.draftOf(client, 'general');
    for (const isCancelled of [false, true]) {
      const { key } = chat.send({ text: 'first' });
      draft.setReplyTo(chat.messages.at(-1));
      if (isCancelled) await chat.cancel(key);
      draft.send({ text: 'reply' });
    }
  });
  await goOnline(world, tab);
  await expect.poll(() => world.server.texts()).toEqual(['first', 'reply', 'reply']);
  const messages = await world.server.messages();
  expect(messages.map(({ replyTo }) => replyTo)).toEqual([undefined, messages[0].id, undefined]);
});
