/** The chat list, drafts and streamed messages. */
import { streamOfChat } from '../../../src/chat/protocol.ts';
import { assertSameTexts, makeTexts } from '../harness/texts.ts';
import { joinChannels, openChat, REPEATS, restartOffline } from './steps.ts';

const optionsOf = ({ account, chat }) => ({ account, chat, worker: 'features-worker' });

/** From `connect()` until the list has its first 100 chats, with `topText` in the first. */
function openList(options, topText) {
  return app.time(() => {
    app.connect(options);
    globalThis.synced = new Set();
    client.subscribe(({ stream }) => stream && synced.add(stream));
    globalThis.list = app.chatList(client);
    list.subscribe(() => list.chats);
    const isShown = () => list.chats.length >= 100 && list.chats[0].lastMessage?.body.text === topText;
    return app.until(list.subscribe, isShown);
  });
}

function sendToList(texts) {
  return app.timeEach(texts, (text) => {
    client.chat(list.chats.at(-1).id, { lazy: true }).send({ text });
    const isTop = ({ lastMessage, waiting }) => lastMessage.body.text === text && waiting === 0;
    return app.until(list.subscribe, () => isTop(list.chats[0]));
  });
}

function listOf(makeChats) {
  return async ({ visit, size, flat }) => {
    const ids = await makeChats(visit, size);
    await visit.server.postToEach(ids, makeTexts(size));
    const [newest, ...sent] = makeTexts(1 + REPEATS);
    await visit.server.post(ids[0], [newest]);
    const tab = await visit.openTab();
    await flat('open on a new device', () => tab.evaluate(openList, optionsOf(visit), newest));
    // Behind the list, a new device fetches a snapshot of each stream.
    const streams = new Set(['seq', 'account', ...ids.map(streamOfChat)]).size;
    await tab.waitForFunction((count) => synced.size >= count, { polling: 100, timeout: 0 }, streams);
    await flat('a send moves its chat to the top', () => tab.evaluate(sendToList, sent));
    const second = await visit.openTab();
    await flat('open in a second tab', () => second.evaluate(openList, optionsOf(visit), sent.at(-1)));
    await second.close();
    const fresh = await restartOffline(visit, tab);
    await flat('open cold and offline', () => fresh.evaluate(openList, optionsOf(visit), sent.at(-1)));
  };
}

export const channelList = { unit: 'channels', sizes: [100, 10_000], run: listOf(joinChannels) };

export const directList = {
  unit: 'direct chats',
  sizes: [100, 10_000],
  run: listOf((visit, size) => visit.server.openDirects(visit.account, size)),
};

/** Each draft has ten characters for each draft that there is. */
export const drafts = {
  unit: 'drafts',
  sizes: [20, 200],
  async run({ visit, size, flat, linear }) {
    const tab = await openChat(visit);
    const text = 'ten chars '.repeat(size);
    const write = (count, text) => {
      for (let index = 1; index < count; index++) app.draftOf(client, `chat ${index}`).setText(text);
      globalThis.draft = app.draftOf(client, chat.id);
      draft.setText(text);
      draft.addFiles([new File([new Uint8Array(5e6)], 'photo.jpg')]);
      const all = app.draftList(client);
      all.subscribe(() => [all.drafts, draft.text, draft.files]);
      return client.outbox.list();
    };
    await tab.evaluate(write, size, text);
    const keys = [...'k'.repeat(10 * REPEATS)];
    const type = (keys) => app.timeEach(keys, (key) => draft.setText(draft.text + key));
    await flat('a keystroke', () => tab.evaluate(type, keys));
    const typeAndSave = (keys) =>
      app.timeEach(keys, (key) => {
        draft.setText(draft.text + key);
        return client.outbox.list();
      });
    await flat('a keystroke, until saved', () => tab.evaluate(typeAndSave, keys));

    const fresh = await restartOffline(visit, tab);
    const open = (options) =>
      app.time(() => {
        app.connect(options);
        globalThis.draft = app.draftOf(client, chat.id);
        return app.until(draft.subscribe, () => draft.loaded);
      });
    await linear('open cold and offline', () =>
      fresh.evaluate(open, { account: visit.account, chat: visit.chat }),
    );
    assertSameTexts('The draft', [await fresh.evaluate(() => draft.text)], [text + keys.join('').repeat(2)]);
  },
};

/** Resolves once the chat's last message shows `length` characters. */
function followText(length) {
  return app.time(async () => {
    await app.until(chat.subscribe, () => chat.messages.length > 0);
    const store = app.streamedText(client, chat.id, chat.messages.at(-1));
    store.subscribe(() => {
      globalThis.text = store.text;
    });
    await app.until(store.subscribe, () => store.text.length === length);
  });
}

/** A model's pace for the usual reply, and ten times that for the long one. */
const STREAM_MS = 30_000;

export const streamed = {
  unit: 'pieces of 4 characters',
  sizes: [1800, 18_000],
  proxied: true,
  async run({ visit, size, linear }) {
    const text = makeTexts(size)
      .join(' ')
      .slice(0, 4 * size);
    const { bytes } = visit.proxy;
    async function withBytes(work) {
      const before = bytes.up + bytes.down;
      return { ...(await work()), kB: (bytes.up + bytes.down - before) / 1000 };
    }
    const tab = await openChat(visit);
    await linear('read it live', () =>
      withBytes(async () => {
        const before = await tab.metrics();
        const written = visit.server.stream(visit.chat, text, size, STREAM_MS);
        await Promise.all([tab.evaluate(followText, text.length), written]);
        return { taskMs: ((await tab.metrics()).TaskDuration - before.TaskDuration) * 1000 };
      }),
    );
    assertSameTexts('The page', [await tab.evaluate(() => text)], [text]);

    const late = await visit.openTab();
    await late.evaluate((options) => app.connect(options), { account: visit.account, chat: visit.chat });
    await linear('join just before its end', () => withBytes(() => late.evaluate(followText, text.length)));
    await linear('take its end', () =>
      withBytes(async () => {
        await visit.server.endStream();
        await tab.evaluate(() => app.until(chat.subscribe, () => chat.messages[0].progress === 'finished'));
      }),
    );
    await visit.assertServerHas([text]);
  },
};
