import { createCollection } from '@tanstack/db';
import { startOfflineExecutor } from '@tanstack/offline-transactions';
import { drive, now } from '../driver.ts';
import { whenStored } from '../when-stored.ts';

let synced;
let executor;
let sender;

const messages = createCollection({
  id: 'messages',
  getKey: ({ id }) => id,
  startSync: true,
  sync: {
    sync(writer) {
      synced = writer;
      writer.markReady();
    },
  },
});

async function post({ transaction, idempotencyKey }) {
  const message = transaction.mutations[0].modified;
  const body = JSON.stringify({ ...sender, key: idempotencyKey, text: message.text });
  const { position } = await (await fetch('/send', { method: 'POST', body })).json();
  synced.begin();
  synced.write({ type: 'insert', value: { ...message, position } });
  synced.commit();
}

/** It leaves durability to the browser, whose default doesn't wait for the disk. */
function forceStrictDurability() {
  const { transaction } = IDBDatabase.prototype;
  IDBDatabase.prototype.transaction = function (stores, mode) {
    return transaction.call(this, stores, mode, { durability: 'strict' });
  };
}

drive({
  async open({ account, chat, strict }) {
    if (strict) forceStrictDurability();
    sender = { account, chat };
    executor = startOfflineExecutor({ collections: { messages }, mutationFns: { post } });
    await executor.waitForInit();
    if (!executor.isOfflineEnabled) throw new Error('This tab is not the leader, so it would store nothing.');
  },

  send(text, options) {
    const stored = options?.timeStored && whenStored(text);
    const transaction = executor.createOfflineTransaction({ mutationFnName: 'post', autoCommit: false });
    transaction.mutate(() => messages.insert({ id: crypto.randomUUID(), text }));
    return { stored, confirmed: transaction.commit().then(now) };
  },

  texts: () =>
    messages.toArray
      .filter(({ position }) => position)
      .sort((a, b) => a.position - b.position)
      .map(({ text }) => text),
});
