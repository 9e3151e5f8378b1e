import { connect } from 'tabpost';
import { likes, tasks } from './views.ts';

const views = { likes, tasks };
const errors = [];
const client = connect({
  account: 'ann',
  worker: () => new SharedWorker(`/worker.js${location.search}`, { type: 'module' }),
  onError: ({ message }) => errors.push(message),
});

/** Opens a key as the page's `view`. `shown` gets each new value, once the key has been fetched. */
async function show(name, key) {
  const view = client.view(views[name], key);
  const shown = [];
  view.subscribe(() => view.status === 'ready' && shown.at(-1) !== view.value && shown.push(view.value));
  Object.assign(globalThis, { view, shown });
  await view.opened();
}

Object.assign(globalThis, { client, errors, show });
