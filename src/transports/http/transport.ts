import { TabpostError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Declared, QueryName, QueryParams, QueryResult, Schema } from '../../protocol/schema.ts';
import type { Attempt } from '../../protocol/wire.ts';
import type { Link, LinkHost, SignIns, Transport } from '../transport.ts';
import { openHttpLink } from './link.ts';
import type { HttpOutcome, HttpReply } from './outcome.ts';
import type { HeaderNames, HttpContext, HttpRequest } from './request.ts';
import { HttpSender } from './sender.ts';
import { LatestSignIn } from './sign-ins.ts';

export type Awaitable<Value> = Value | Promise<Value>;

/**
 * Feeds one connection with updates. It calls `host.ready()` once it is connected, which lets sends start,
 * and `host.lost()` when it ends. The worker then calls it again, with backoff.
 */
export type UpdateSource<S extends Schema = Schema> = (host: LinkHost<S>, signIns?: SignIns) => SourceLink<S>;

// biome-ignore lint/suspicious/noConfusingVoidType: most sources return nothing
type SourceLink<S extends Schema> = Omit<Link<S>, 'send' | 'check'> | void;

export type HttpAttempt<Payload = Json> = Attempt<Payload> & {
  /** For `Idempotency-Key`: the randomId, with a suffix once the server has stored a refusal under that. */
  key: string;
};

export interface HttpOptions<S extends Schema = Schema> {
  /** Where each payload is posted as JSON. For anything else, use `request`. */
  url?: string;
  /**
   * Runs for each attempt. What `fetch` and `json()` throw in an outage, or an error with `temporary: true`,
   * is tried again with backoff, and no sooner than its `waitMs`. Any other error fails the entry.
   * Return nothing for a payload that this build doesn't know: it waits for a newer one.
   */
  request?(
    attempt: HttpAttempt<Declared<S, 'operation'>>,
    context: HttpContext,
  ): Awaitable<HttpRequest | undefined>;
  /**
   * For how long the server remembers a key. Defaults to 0: an attempt that may have arrived is never
   * repeated, and its entry is `unknown` until the user decides.
   */
  dedupWindowMs?: number | ((payload: Declared<S, 'operation'>) => number);
  /**
   * Names the scope within which the server remembers keys, if that is narrower than the account: a login's
   * device, say. It runs before each request, and its answer is stored, so never return a token.
   */
  dedupScope?(context: HttpContext): Awaitable<string>;
  /**
   * The server's cookies hold several accounts at once, and it picks one by the request. Otherwise a request
   * without a token leaves only for the account that a tab connected for last.
   */
  concurrentAccounts?: boolean;
  /** Says what a reply means. Return nothing to keep `usual`. */
  outcome?(
    reply: HttpReply,
    context: { attempt: HttpAttempt<Declared<S, 'operation'>>; usual: HttpOutcome },
  ): Awaitable<HttpOutcome | undefined>;
  /**
   * Runs before each attempt, and returns an outcome to hold it back. By default, where the dedup window is
   * under an hour, a HEAD request makes sure that the server can be reached. With a longer window it does
   * so only during an outage. `false` turns both off.
   */
  check?:
    | false
    | ((
        attempt: HttpAttempt<Declared<S, 'operation'>>,
        context: HttpContext,
      ) => Awaitable<HttpOutcome | undefined>);
  /** Leave out to only send. */
  updates?: UpdateSource<S>;
  /** By name, what answers `client.query()` and a view's `query`. */
  queries?: {
    [Name in QueryName<S>]?: (
      params: QueryParams<S, Name, Json>,
      context: HttpContext,
    ) => Awaitable<QueryResult<S, Name>>;
  };
  headerNames?: HeaderNames;
  /**
   * For one attempt, from building the request to the reply's last byte. Defaults to 30,000, and 250 more for each
   * kB of payload. It doubles for an entry that has missed it, up to eight times its length.
   */
  timeoutMs?: number;
  /** Across lanes. Defaults to 4, which leaves two of HTTP/1.1's six connections for updates and the page. */
  maxParallel?: number;
}

/** Sends each entry as one HTTP request, one at a time in each lane. See docs/http.md. */
export function httpTransport<S extends Schema = Schema>(options: HttpOptions<S>): Transport<S>;
export function httpTransport(options: HttpOptions): Transport {
  checkOptions(options);
  const signIns = options.concurrentAccounts ? undefined : new LatestSignIn();
  const sender = new HttpSender(options, signIns);
  const shared = { sender, options, signIns, refusals: new Map() };
  return {
    echo: options.updates ? 'randomId' : 'none',
    dedupWindowMs: (payload) => sender.dedupWindowMs(payload),
    signIns,
    open: (host) => openHttpLink(shared, host),
  };
}

function checkOptions({
  url,
  request,
  dedupWindowMs = 0,
  timeoutMs = 1,
  maxParallel = 1,
}: HttpOptions): void {
  const need = (holds: boolean, what: string) => {
    if (!holds) throw new TabpostError('invalid-option', `httpTransport needs ${what}.`);
  };
  need(!url !== !request, 'either `url` or `request`');
  need(typeof dedupWindowMs === 'function' || dedupWindowMs >= 0, 'a `dedupWindowMs` of 0 or more');
  need(timeoutMs > 0 && timeoutMs < 2 ** 31, 'a `timeoutMs` above 0 and under 24 days');
  need(maxParallel >= 1 && Math.floor(maxParallel) === maxParallel, 'a whole `maxParallel` of 1 or more');
}
