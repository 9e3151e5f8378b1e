import { wrap } from 'comlink';
import { AWAKE_CHANNEL, background, type Services } from '../services.ts';
import { startHost } from './host.ts';

/** A background that has not answered by then is probably asleep. */
const ASLEEP_MS = 10;

/** Chromium's host. Every send waits for a look at the cookies, so that takes the fast way when it can. */
export function startOffscreenHost(): void {
  const awake = wrap<Pick<Services, 'cookies'>>(new BroadcastChannel(AWAKE_CHANNEL));
  startHost({
    ...background,
    cookies: (queries) =>
      new Promise((resolve, reject) => {
        const timer = setTimeout(() => background.cookies(queries).then(resolve, reject), ASLEEP_MS);
        awake
          .cookies(queries)
          .then(resolve, reject)
          .finally(() => clearTimeout(timer));
      }),
  });
}
