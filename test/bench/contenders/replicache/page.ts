import { Replicache } from 'replicache';
import { drive, now } from '../driver.ts';
import { whenStored } from '../when-stored.ts';

/** Rising keys, which suit its B-tree best. */
const nextId = () => `${from}-${String(++lastMutation).padStart(8, '0')}`;

const confirmations = new Map<string, (at: number) => void>();
const replies = new Map<number, (at: number) => void>();
let replicache: Replicache;
let from = '';
let lastMutation = 0;
let awaited: { text: string; resolve(at: number): void } | undefined;

/** A push's reply confirms nothing by itself: the pull that follows it does. */
function pusherTo(url: string) {
  return async (request) => {
    const response = await fetch(url, { method: 'POST', body: JSON.stringify(request) });
    await response.text();
    const at = now();
    if (response.ok) for (const { id } of request.mutations) replies.get(id)?.(at);
    void replicache.pull({ now: true });
    return { httpRequestInfo: { httpStatusCode: response.status, errorMessage: '' } };
  };
}

/** Watching the changes is cheaper for it than `subscribe`, which would scan the whole list each time. */
function onChanges(changes) {
  const at = now();
  for (const { newValue: message } of changes) {
    if (!message?.position) continue;
    confirmations.get(message.id)?.(at);
    if (message.text === awaited?.text) awaited.resolve(at);
  }
}

drive({
  async open({ account, chat, eager }) {
    from = account;
    replicache = new Replicache({
      name: account,
      pullURL: `/pull?chat=${chat}`,
      pusher: pusherTo(`/push?chat=${chat}`),
      mutators: { send: (tx, message) => tx.set(`message/${message.id}`, message) },
      ...(eager && { pushDelay: 0, requestOptions: { minDelayMs: 1 } }),
    });
    replicache.experimentalWatch(onChanges, { prefix: 'message/' });
    const pokes = new WebSocket(`/poke?chat=${chat}&group=${await replicache.clientGroupID}`);
    pokes.onmessage = () => replicache.pull();
    await replicache.pull({ now: true });
  },

  send(text) {
    const id = nextId();
    void replicache.mutate.send({ id, from, text });
    return {
      confirmed: new Promise((resolve) => confirmations.set(id, resolve)),
      replied: new Promise((resolve) => replies.set(lastMutation, resolve)),
    };
  },

  async texts() {
    const messages = await replicache.query((tx) => tx.scan({ prefix: 'message/' }).toArray());
    return messages
      .filter(({ position }) => position)
      .sort((a, b) => a.position - b.position)
      .map(({ text }) => text);
  },

  async catchUp(text) {
    const stored = whenStored(text);
    const visible = new Promise<number>((resolve) => {
      awaited = { text, resolve };
    });
    void replicache.pull({ now: true });
    return { visible: await visible, stored: await stored };
  },
});
