import { Deadline } from '../http/deadline.ts';
import type { LinkHost, Transport } from '../transport.ts';

const TRIAL_MS = 30_000;

/**
 * Whether a socket gets a welcome and then a pong. Some proxies pass the upgrade, or the first frames, and nothing
 * more. The worker hears nothing of it, and it has a device name of its own, so the link in use is not superseded.
 */
export function socketWorks(open: Transport['open'], host: LinkHost): Promise<boolean> {
  const deadline = new Deadline(host.signal, TRIAL_MS);
  const ignore = () => undefined;
  const trial = new Promise<boolean>((resolve) => {
    deadline.signal.addEventListener('abort', () => resolve(false));
    const link = open({
      ...host,
      device: `${host.device}-trial`,
      signal: deadline.signal,
      opening: async () => undefined,
      ready: () => link.probe?.(),
      heads: () => resolve(true),
      lost: () => resolve(false),
      updates: ignore,
      signalled: ignore,
    });
  });
  return trial.finally(deadline.end);
}
