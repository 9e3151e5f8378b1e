import type { Failure } from '../protocol/errors.ts';
import type { Link, LinkHost, Transport, Upload } from '../transports/transport.ts';

const OFFLINE: Failure = { code: 'network', message: 'The test has gone offline.' };
const LOST_REPLY: Failure = { code: 'network', message: 'The test has lost the reply.' };

/** As in a browser, the event makes the worker connect again at once. */
const endBackoff = () => dispatchEvent(new Event('online'));

/** The switches of a test. They stand between the worker and any transport. */
export class Network {
  readonly #hosts = new Set<LinkHost>();
  #isOffline = false;
  /** One for each reply that is still to be lost. */
  readonly #losses: (() => void)[] = [];

  goOffline(): void {
    this.#isOffline = true;
    for (const host of this.#hosts) host.lost(OFFLINE);
  }

  goOnline(): void {
    this.#isOffline = false;
    endBackoff();
  }

  loseNextReply(): Promise<void> {
    return new Promise((resolve) => this.#losses.push(resolve));
  }

  wrapUpload(upload: Upload): Upload {
    return (file, context) =>
      this.#isOffline ? Promise.reject(new TypeError(OFFLINE.message)) : upload(file, context);
  }

  open(open: Transport['open'], host: LinkHost): Link {
    if (this.#isOffline) throw Object.assign(new Error(OFFLINE.message), OFFLINE);
    this.#hosts.add(host);
    host.signal.addEventListener('abort', () => this.#hosts.delete(host));

    /** Set from the doomed send on. Its own update would confirm it too, so the link then hears nothing. */
    let isDeaf = false;
    const unlessDeaf =
      <Args extends unknown[]>(hear: (...args: Args) => void) =>
      (...args: Args) =>
        isDeaf || hear(...args);
    const link = open({
      ...host,
      // Gathering frames for the hello waits on a timer, which a test may have faked. No round trip needs saving here.
      opening: async () => undefined,
      acknowledge: unlessDeaf(host.acknowledge),
      updates: unlessDeaf(host.updates),
      heads: unlessDeaf(host.heads),
      append: unlessDeaf(host.append),
      reset: unlessDeaf(host.reset),
      outcomes: (outcomes) => {
        if (!isDeaf || host.signal.aborted) return host.outcomes(outcomes);
        host.lost(LOST_REPLY);
        this.#losses.shift()?.();
        setImmediate(endBackoff);
      },
    });
    const send = link.send.bind(link);
    link.send = (attempts) => {
      isDeaf ||= this.#losses.length > 0;
      send(attempts);
    };
    return link;
  }
}
