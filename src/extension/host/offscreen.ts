import { wrap } from 'comlink';
import { AWAKE_CHANNEL } from '../marks.ts';
import { background, type Services } from '../services.ts';
import { startHost } from './host.ts';

/** A background that has not answered by then is probably asleep. */
const ASLEEP_MS = 10;

/** Chromium's host. Every send waits for a cookie stamp, so that takes the fast way when it can. */
export function startOffscreenHost(): void {
  const awake = wrap<Pick<Services, 'cookieStamp'>>(new BroadcastChannel(AWAKE_CHANNEL));
  startHost({
    ...background,
    cookieStamp: (url, names) =>
      new Promise((resolve, reject) => {
        const timer = setTimeout(() => background.cookieStamp(url, names).then(resolve, reject), ASLEEP_MS);
        awake
          .cookieStamp(url, names)
          .then(resolve, reject)
          .finally(() => clearTimeout(timer));
      }),
  });
}
