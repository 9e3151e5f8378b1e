import { defineView } from 'tabpost';

/** Its value can be null, and it counts every update, so one that is applied twice shows. */
export const totals = defineView({
  name: 'totals',
  version: 1,
  keyOf: (data) => (data.type === 'add' ? data.to : undefined),
  initial: () => 0,
  apply: (sum, { amount }) => (amount === null ? null : sum + amount),
});

export const worker = () => new SharedWorker('sync.worker.js');
export const EMPTY = 'nobody|connecting|0 waiting|opening: |opening: 0';

/** The component's text. */
export function describeState({ client, status, entries, chatStatus, messages, viewStatus, value }) {
  const bodies = messages.map(({ body }) => body).join();
  const account = client?.account ?? 'nobody';
  return `${account}|${status.connection}|${entries.length} waiting|${chatStatus}: ${bodies}|${viewStatus}: ${value}`;
}
