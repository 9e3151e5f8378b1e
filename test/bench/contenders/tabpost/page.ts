import { connect } from '../../../../src/client/index.ts';
import { drive, now } from '../driver.ts';
import { until } from './until.ts';

let client;
let chat;

drive({
  async open({ account, chat: id }) {
    client = connect({
      account,
      getToken: () => account,
      worker: () => new SharedWorker('/worker.js', { type: 'module' }),
    });
    chat = client.chat(id);
    // An app reads the list after each change, and that is when it is built.
    chat.subscribe(() => chat.messages);
    await until(client.onStatus, () => client.status.connection === 'online');
    await chat.loadOlder();
  },

  send(text, options) {
    const handle = chat.send({ text });
    const confirmed = handle.settled.then((state) => {
      if (state !== 'sent') throw new Error(`A send ended as ${state}: ${handle.error?.message}`);
      return now();
    });
    return { confirmed, stored: options?.timeStored && handle.saved.then(now) };
  },

  texts: () => chat.messages.filter(({ state }) => state === 'sent').map(({ body }) => body.text),

  async catchUp(lastText) {
    dispatchEvent(new Event('online'));
    await until(chat.subscribe, () => chat.messages.at(-1)?.body.text === lastText);
    // The newest page comes first, so the rest may still be on its way.
    await until(client.onStatus, () => !client.status.catchUp);
    // Tabs are told of an update only after its transaction has completed.
    const at = now();
    if (chat.messages.length < 10_000) throw new Error('The catch-up ended before its updates had come.');
    return { visible: at, stored: at };
  },
});
