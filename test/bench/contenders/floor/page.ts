/** The floor: tab, SharedWorker, IndexedDB, WebSocket and SQLite, with no retry, deduplication or order check. */
import { drive, now } from '../driver.ts';

const { port } = new SharedWorker('/worker.js', { type: 'module' });
const confirmedTexts: string[] = [];
const waiting = { open: [], stored: [], confirmed: [], missed: [] };
let batch;

/** The worker answers each kind of request in order. */
const next = (type: string) => new Promise((resolve) => waiting[type].push(resolve));
port.onmessage = ({ data }) => waiting[data.type].shift()?.(data.json);

function startBatch() {
  const texts = [];
  queueMicrotask(() => {
    batch = undefined;
    port.postMessage({ type: 'send', json: JSON.stringify(texts) });
  });
  const confirmed = next('confirmed').then(() => {
    confirmedTexts.push(...texts);
    return now();
  });
  return { texts, send: { stored: next('stored').then(now), confirmed } };
}

drive({
  async open({ chat }) {
    port.postMessage({ type: 'open', chat });
    await next('open');
  },

  send(text) {
    batch ??= startBatch();
    batch.texts.push(text);
    return batch.send;
  },

  texts: () => confirmedTexts,

  async catchUp(lastText) {
    port.postMessage({ type: 'reconnect' });
    while (confirmedTexts.at(-1) !== lastText) confirmedTexts.push(...JSON.parse(await next('missed')));
    const at = now();
    return { visible: at, stored: at };
  },

  reconnect: () => port.postMessage({ type: 'reconnect' }),
});
