/** What each key measures. A sample's `ms` is the figure, and its other fields are reported beside it. */
import { medians } from '../harness/statistics.ts';
import { interleave } from './interleave.ts';
import { measureRecovery } from './recovery.ts';

const BURST = 1000;
const MISSED = 10_000;

const REPLICACHE = { peerName: 'Replicache', peers: ['replicache', 'replicacheEager'] };

const interleaved = (steps) => (browser, names, options) =>
  interleave(browser, names, { ...steps, ...options });
const confirmation = ({ confirmed, replied }) => ({ ms: confirmed, ...(replied && { pushReply: replied }) });

function sendsAt(rttMs: number, count: number) {
  return {
    proxied: rttMs > 0,
    prepare(run) {
      if (rttMs > 0) run.visit.proxy.delayMs = rttMs / 2;
      return run.texts(count);
    },
  };
}

function burstAt(rttMs: number) {
  return interleaved({
    ...sendsAt(rttMs, BURST),
    measure: async (run, texts) => confirmation(await run.call('burst', texts)),
  });
}

function catchUpAt(rttMs: number) {
  return interleaved({
    newest: MISSED,
    proxied: rttMs > 0,
    async prepare(run) {
      const texts = run.texts(MISSED);
      await run.visit.setReachable(false);
      await run.visit.server.post(run.visit.chat, texts);
      if (rttMs > 0) run.visit.proxy.delayMs = rttMs / 2;
      return texts.at(-1);
    },
    async measure(run, lastText) {
      await run.visit.setReachable(true);
      const { visible, stored } = await run.call('timeCatchUp', lastText);
      return { ms: Math.max(visible, stored), visible };
    },
  });
}

/** Of a key's `peers`, which are one library set up in different ways, the fastest counts. */
export const KEYS = {
  burst0: {
    work: '1,000 sends confirmed, RTT 0',
    goal: 2.5,
    ...REPLICACHE,
    rounds: 9,
    sample: burstAt(0),
  },

  burst100: {
    work: '1,000 sends confirmed, RTT 100 ms',
    goal: 2.5,
    ...REPLICACHE,
    rounds: 5,
    sample: burstAt(100),
  },

  confirm100: {
    work: 'one send confirmed, RTT 100 ms',
    goal: 2,
    ...REPLICACHE,
    beside: ['bare'],
    rounds: 3,
    sample: interleaved({
      ...sendsAt(100, 7),
      // The pause outlasts the gap that Replicache keeps between two requests.
      measure: async (run, texts) =>
        confirmation(medians(await run.call('oneByOne', texts, { pauseMs: 40 }))),
    }),
  },

  catchUp: {
    work: '10,000 updates visible and stored',
    goal: 2.5,
    ...REPLICACHE,
    // Its delays play no part in a pull that is asked for at once.
    peers: ['replicache'],
    rounds: 7,
    sample: catchUpAt(0),
  },

  catchUp100: {
    work: 'the same, RTT 100 ms, from no socket',
    goal: 1.1,
    ...REPLICACHE,
    peers: ['replicache'],
    rounds: 3,
    sample: catchUpAt(100),
  },

  stored: {
    work: 'send to stored, p50',
    goal: 1,
    peerName: 'TanStack',
    peers: ['tanstack'],
    beside: ['tanstackStrict'],
    rounds: 5,
    sample: interleaved({
      ...sendsAt(0, 40),
      async measure(run, texts) {
        const { stored, confirmed } = medians(
          await run.call('oneByOne', texts, { pauseMs: 10, timeStored: true }),
        );
        return { ms: stored, confirmed };
      },
    }),
  },

  recovery: {
    work: 'server back to first send confirmed',
    goal: 3,
    peerName: 'Socket.IO',
    peers: ['socketIo'],
    rounds: 4,
    sample: measureRecovery,
  },

  server: {
    work: '100,000 durable sends, 1,000 sockets',
    goal: 5,
    peerName: 'Socket.IO',
    figures: async () => (await import('../server/throughput.ts')).benchServer(),
  },
};
