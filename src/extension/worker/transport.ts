import { watchLife } from '../../protocol/liveness.ts';
import { randomId } from '../../protocol/names.ts';
import type { Attempt, Outcome } from '../../protocol/wire.ts';
import type { Link, LinkHost, Transport } from '../../transports/transport.ts';
import { type FromHost, type FromWorker, openBridge } from '../bridge.ts';
import { captured } from '../payload.ts';

/** An entry this young is recorded as attempted while its probe is out, so that the two waits overlap. */
const JUST_CAPTURED_MS = 100;
const HOST_GONE = { code: 'host-gone', message: 'The extension is restarting.' };

/** Hands each attempt to the host, which has the page make it or makes it itself. */
export const hostTransport: Transport = {
  dedupWindowMs: (payload) => captured(payload).dedupWindowMs,
  open,
};

function open(owner: LinkHost): Link {
  const link = randomId();
  const bridge = openBridge(owner.account);
  const post = (message: FromWorker) => bridge.postMessage(message);
  const checks = new Map<string, (outcome: Outcome | undefined) => void>();
  let isReady = false;

  bridge.onmessage = ({ data }: MessageEvent<FromHost>) => {
    if (data.t === 'here' && !isReady) {
      isReady = true;
      watchLife(data.life, () => owner.lost(HOST_GONE), owner.signal);
      owner.ready();
    } else if (data.t === 'checked' && data.link === link) {
      checks.get(data.randomId)?.(data.outcome);
      checks.delete(data.randomId);
    } else if (data.t === 'outcome' && (data.link === link || data.outcome.status === 'sent')) {
      owner.outcomes([data.outcome]);
    } else if (data.t === 'wake') {
      owner.wake();
    }
  };
  owner.signal.addEventListener('abort', () => bridge.close());
  post({ t: 'hello' });

  return {
    async check(attempt: Attempt) {
      const { readAt = 0 } = captured(attempt.payload).login;
      if (Math.abs(Date.now() - readAt) < JUST_CAPTURED_MS) return undefined;
      post({ t: 'check', link, attempt });
      return new Promise((resolve) => checks.set(attempt.randomId, resolve));
    },
    send(attempts) {
      for (const attempt of attempts) post({ t: 'send', link, attempt });
    },
  };
}
