import { inspector, REDACTED } from '../../inspector/hook/index.ts';
import type { Json } from '../../protocol/json.ts';
import { announceLife } from '../../protocol/liveness.ts';
import { startWorker } from '../../worker/start-worker.ts';
import { type FromHost, openBridge, workerLife } from '../bridge.ts';
import { captured, redactPayload } from '../payload.ts';
import { hostTransport } from './transport.ts';

/** The library's worker. Each site has its own, named by its origin, so that one can end and free its database. */
export function startExtensionWorker(): void {
  let hidden = new Set<string>();
  const isHidden = (payload: Json) => hidden.has(captured(payload).call);
  openBridge(self.name).onmessage = ({ data }: MessageEvent<FromHost>) => {
    if (data.t === 'hide') hidden = new Set(data.calls);
    else if (data.t === 'close') self.close();
  };
  announceLife(workerLife(self.name)).catch(reportError);

  startWorker({
    transport: hostTransport,
    // A body that is stored as a file goes out with its request.
    upload: async () => 'stored',
    plugins: {
      inspector: inspector({
        name: (payload) => captured(payload).rule,
        text: (payload) => (isHidden(payload) ? 'A message from another sign-in' : captured(payload).text),
        redactPayload: (payload) => (isHidden(payload) ? REDACTED : redactPayload(payload)),
      }),
    },
  });
}
