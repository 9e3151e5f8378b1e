import { type Backoff, backoffMs } from '../../core/backoff.ts';
import type { Failure } from '../../protocol/errors.ts';
import type { Link, LinkHost, Transport } from '../transport.ts';
import { socketWorks } from './trial.ts';

type Open = Transport['open'];

/** How long a socket gets to be welcomed before the route is tried. */
const PATIENCE_MS = 3000;
/** A socket that lasts this long has had a pong while idle, so it works. */
const PROVEN_MS = 30_000;
/** An unproven socket that closes is one strike, as it may be a restart. One that goes silent is all of them. */
const MAX_STRIKES = 2;
const TRIALS: Backoff = { firstMs: 4000, growth: 2, maxMs: 600_000 };

/** Any other code is the server's own word, which has come through the socket, or is not about the network. */
const isBlockage = ({ code }: Failure) => ['network', 'timeout', 'invalid-frame'].includes(code);

/**
 * Uses the socket where it works, and the route where it doesn't. A switch is a reconnect, so the worker repeats
 * what is unanswered and fetches what it has missed, as after any other.
 *
 *     socket --refused, hung or silent--> route --a trial socket gets a pong--> socket
 *        ^----------- no luck either -------+
 */
export class Fallback {
  readonly #openSocket: Open;
  readonly #openRoute: Open;
  #next: 'socket' | 'route' = 'socket';
  #strikes = 0;
  /** The route has worked since a socket last did. */
  #isBlocked = false;
  /** The route has failed where a socket was given up on, so the next one gets all the time that it needs. */
  #isPatient = false;
  /** Since a socket last proved itself. */
  #trials = 0;
  #trialAt = 0;

  constructor(openSocket: Open, openRoute: Open) {
    this.#openSocket = openSocket;
    this.#openRoute = openRoute;
  }

  open(host: LinkHost): Link {
    let successor: Promise<Link> | undefined;
    const switchTo = (next: 'socket' | 'route') => {
      if (host.signal.aborted) return;
      this.#next = next;
      successor = host.reopen();
      successor.catch(() => undefined);
    };
    const link =
      this.#next === 'socket'
        ? this.#viaSocket(host, () => switchTo('route'))
        : this.#viaRoute(host, () => switchTo('socket'));

    // Nobody else would repeat a query that the switch interrupts.
    const query = link.query?.bind(link) as NonNullable<Link['query']>;
    link.query = (...question) =>
      query(...question).catch(async (error) => {
        const next = await successor;
        if (!next?.query) throw error;
        return next.query(...question);
      });
    return link;
  }

  #viaSocket(host: LinkHost, fallBack: () => void): Link {
    const wasPatient = this.#isPatient;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stage: 'opening' | 'unproven' | 'proven' = 'opening';
    const giveUp = () => {
      this.#putOffTrial();
      fallBack();
    };
    const runOutOfPatience = () => {
      this.#isPatient = !this.#isBlocked;
      giveUp();
    };
    this.#isPatient = false;
    host.signal.addEventListener('abort', () => clearTimeout(timer));

    return this.#openSocket({
      ...host,
      // The wait for a tab's token is not the socket's doing.
      token: (refresh) =>
        host.token(refresh).finally(() => {
          if (!wasPatient && !host.signal.aborted) timer ??= setTimeout(runOutOfPatience, PATIENCE_MS);
        }),
      ready: (behind) => {
        stage = 'unproven';
        this.#isBlocked = false;
        clearTimeout(timer);
        timer = setTimeout(() => {
          stage = 'proven';
          this.#strikes = this.#trials = 0;
        }, PROVEN_MS);
        host.ready(behind);
      },
      lost: (error, waitMs) => {
        if (host.signal.aborted) return;
        if (!isBlockage(error) || stage === 'proven') return host.lost(error, waitMs);
        if (stage === 'opening') return giveUp();
        this.#strikes += error.code === 'timeout' ? MAX_STRIKES : 1;
        if (this.#strikes >= MAX_STRIKES) giveUp();
        else host.lost(error, waitMs);
      },
    });
  }

  #viaRoute(host: LinkHost, comeBack: () => void): Link {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const awaitTrial = () => {
      timer = setTimeout(async () => {
        this.#trials += 1;
        this.#putOffTrial();
        if (await socketWorks(this.#openSocket, host)) comeBack();
        else if (!host.signal.aborted) awaitTrial();
      }, this.#trialAt - performance.now());
    };
    host.signal.addEventListener('abort', () => {
      const hasOpened = timer !== undefined;
      clearTimeout(timer);
      if (hasOpened || (this.#isBlocked && performance.now() < this.#trialAt)) return;
      this.#next = 'socket';
      if (this.#isBlocked) this.#trials += 1;
    });

    return this.#openRoute({
      ...host,
      ready: (behind) => {
        if (host.signal.aborted) return;
        this.#isBlocked = true;
        this.#isPatient = false;
        if (timer === undefined) awaitTrial();
        host.ready(behind);
      },
    });
  }

  #putOffTrial(): void {
    this.#trialAt = performance.now() + backoffMs(TRIALS, this.#trials + 1, Math.random());
  }
}
