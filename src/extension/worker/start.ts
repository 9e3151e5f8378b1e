import { inspector } from '../../inspector/hook/index.ts';
import { httpTransport } from '../../transports/http/transport.ts';
import { startWorker } from '../../worker/start-worker.ts';
import { type Captured, captured, entryText, redactPayload, SITE_PLUGIN, type SiteCall } from '../payload.ts';
import { Replayer } from './replayer.ts';

/** Long enough for a body at the size limit on a slow line. */
const TIMEOUT_MS = 120_000;

/** The library's worker, with a transport that replays captured requests. */
export function startExtensionWorker(): void {
  const replayers = new Map<string, Replayer>();
  // The plugin below has run before its owner opens a link.
  const of = ({ site }: Captured) => replayers.get(site) as Replayer;

  const transport = {
    ...httpTransport<{ operation: Captured }>({
      headerNames: { key: false, account: false, generation: false },
      // Each site is an account, with cookies of its own.
      concurrentAccounts: true,
      timeoutMs: TIMEOUT_MS,
      dedupWindowMs: (payload) => payload.dedupWindowMs,
      check: (attempt, { signal }) => of(attempt.payload).check(attempt.randomId, signal),
      request: (attempt) => of(attempt.payload).request(attempt),
      outcome: (reply, { attempt, usual }) => of(attempt.payload).outcome(attempt, reply, usual),
    }),
  };

  startWorker({
    transport: transport as never,
    // A body that is stored as a file goes out with its request.
    upload: async () => 'stored',
    plugins: {
      [SITE_PLUGIN]: (_host, owner) => {
        const replayer = new Replayer(owner);
        replayers.set(owner.account, replayer);
        return { call: (call) => replayer.answer(call as SiteCall) };
      },
      inspector: inspector({ name: (payload) => captured(payload).rule, text: entryText, redactPayload }),
    },
  });
}
