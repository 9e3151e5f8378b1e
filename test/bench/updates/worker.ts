import { startWorker } from '../../../src/worker/index.ts';
import { counter, history, KINDS, list, newMessage } from './kinds.ts';

const BATCH = 100;

/** A signal starts a run. Each batch is stored and sent to the tab before the next, as on a busy socket. */
let stored;
const open = (host) => {
  host.append('main', [], 'start');
  host.ready();
  return {
    send() {},
    query: async () => history(),
    async signal({ kind, count, members, last }) {
      for (let first = 0; first < count; first += BATCH) {
        const batch = Array.from({ length: BATCH }, (_, n) => ({ data: KINDS[kind](first + n, members) }));
        host.append('main', batch, String(first));
        await stored();
      }
      host.append('main', [{ data: newMessage(last) }], 'end');
    },
  };
};

function pace({ flush }) {
  stored = flush;
  return {};
}

startWorker({ transport: { open }, views: [list, counter], plugins: { pace } });
