import { defineList, defineView, TabpostError } from 'tabpost';

async function get(path, params, signal) {
  const response = await fetch(`/api/${path}?${new URLSearchParams(params)}`, { signal });
  if (response.status === 403) throw new TabpostError('forbidden', 'This is not your project.');
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

/** A project's tasks, three to a page. A task without a title makes the reducer throw. */
export const tasks = defineList({
  name: 'tasks',
  version: 1,
  keyOf: (data) => data.project,
  idOf: (data) => data.id,
  apply: (_, { id, title, links }) => ({ id, title: title.trim(), links }),
  overlay: (_, { id, payload }) => ({
    id: payload.id ?? id,
    title: payload.title.trim(),
    links: payload.links,
  }),
  idempotent: true,
  async load(project, params, { state, signal }) {
    return {
      updates: await get('tasks', { project, ...(params ?? { limit: Math.max(3, state.size) }) }, signal),
    };
  },
});

/** Not idempotent: a like that is applied twice, or never, shows in the count. */
export const likes = defineView({
  name: 'likes',
  version: 1,
  keyOf: (data) => data.post,
  initial: () => 0,
  apply: (count) => count + 1,
  async load(post, _, { signal }) {
    const { count, lastEventId } = await get('likes', { post }, signal);
    return { state: count, at: { main: lastEventId } };
  },
});
