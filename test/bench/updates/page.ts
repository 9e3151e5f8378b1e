import { connect } from '../../../src/client/index.ts';
import { counter, list } from './kinds.ts';

const LAST = 1e7;

/** Times a run until the message after it is shown. Subscribers read every value, as a page that draws them would. */
globalThis.timeRun = async (kind, count, members) => {
  const onError = (error) => Object.assign(globalThis, { failure: error });
  const worker = () => new SharedWorker('/worker.js', { type: 'module' });
  const client = connect({ account: `${kind} ${count}`, worker, onError });
  const chat = client.chat('room');
  const shows = (holds) => new Promise((resolve) => chat.subscribe(() => holds() && resolve()));
  for (const view of [client.view(list, 'all'), client.view(counter, 'all')])
    view.subscribe(() => view.value);
  chat.subscribe(() => chat.reads);
  await shows(() => chat.status === 'ready');

  const startedAt = performance.now();
  client.signal({ kind, count, members, last: LAST });
  await shows(() => chat.messages.at(-1).id === LAST);
  const ms = performance.now() - startedAt;
  await client.signOut({ discard: true });
  if (globalThis.failure) throw globalThis.failure;
  return ms;
};
