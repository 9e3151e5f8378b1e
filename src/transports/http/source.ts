/** What Server-Sent Events and long polling have in common. */
import { MAX_WAIT_MS } from '../../core/backoff.ts';
import { type Failure, toError, toFailure } from '../../protocol/errors.ts';
import { parseDifference } from '../../protocol/parse-server-frame.ts';
import type { Schema } from '../../protocol/schema.ts';
import type { Cursor, Difference } from '../../protocol/wire.ts';
import type { DifferenceOf, LinkHost } from '../transport.ts';
import { Deadline, grownMs } from './deadline.ts';
import { type HttpReply, httpOutcome, NETWORK, readReply, TIMEOUT } from './outcome.ts';
import { buildRequest, type HeaderNames, type HttpContext, type HttpRequest } from './request.ts';
import { retryAfterMs } from './retry-after.ts';
import { confirmAuthor } from './sign-ins.ts';
import type { Awaitable, UpdateSource } from './transport.ts';

const DEFAULT_SILENCE_MS = 60_000;
/** A server may hold even the headers until it has news. Sends wait only this long for a quick failure. */
const READY_MS = 500;

const NOT_A_STREAM: Failure = {
  code: 'invalid-reply',
  message: 'The answer is not an event stream. Check the URL.',
};

export interface SourceOptions<S extends Schema = Schema> {
  /** An opaque cursor is its stream's `tag`. A stream that was never heard of has no cursor. */
  request(context: HttpContext & { cursors: Record<string, Cursor> }): Awaitable<HttpRequest>;
  /** Sees a final 4xx before the source reconnects. If it means "can't resume", call `host.reset()`. */
  refused?(reply: HttpReply, host: LinkHost<S>): Awaitable<void>;
  /** Needed if updates carry pts. It is called after each connect, and for each gap. */
  difference?(stream: string, cursor: Cursor | undefined, context: HttpContext): Promise<DifferenceOf<S>>;
  /** The streams whose `difference` is wanted before any update has named them. */
  streams?: string[];
  headerNames?: Pick<HeaderNames, 'account'>;
  /** The source reconnects after this long without a byte. Defaults to 60,000. */
  silenceMs?: number;
}

export interface SourceConnection {
  host: LinkHost;
  /** Makes the app's request, as `adapt` changes it, and passes the response to `read`. */
  fetch<Value>(
    read: (response: Response, deadline: Deadline) => Promise<Value>,
    adapt?: (parts: HttpRequest) => HttpRequest,
  ): Promise<Value>;
  ready(): void;
  /** Updates may have been missed, so unless a cursor replays them, the next `ready` has them fetched. */
  interrupted(): void;
  /** Rejects when the connection ends. */
  pause(delayMs: number): Promise<void>;
  /** Ends the connection, with the reason that this reply gives. Resolves to whether that is a final refusal. */
  fail(reply: HttpReply): Promise<boolean>;
  /** Ends the connection. So does any error that is left uncaught. */
  lose(thrown: unknown, waitMs?: number): void;
}

export function httpSource(
  options: SourceOptions,
  run: (connection: SourceConnection) => Promise<void>,
): UpdateSource {
  const { request, refused, difference, streams = [], headerNames, silenceMs = DEFAULT_SILENCE_MS } = options;
  let missedDifferences = 0;
  return (host, signIns) => {
    let isReady = false;
    let readyTimer: ReturnType<typeof setTimeout> | undefined;

    function ready(): void {
      if (isReady) return;
      isReady = true;
      const behind = [...streams, ...Object.keys(host.cursors())];
      host.ready(difference && Object.fromEntries(behind.map((stream) => [stream, 0])));
    }

    /** Whether the server itself replays what is missed while no request is open. */
    const isReplayed = () => !difference && Object.values(host.cursors()).some(({ tag }) => tag);

    /** Lets the sends go. The server may not be listening yet, so its answer still counts as a new start. */
    function assumeReady(): void {
      if (isReady) return;
      ready();
      isReady = isReplayed();
    }

    async function withDeadline<Value>(
      timeoutMs: number,
      task: (context: HttpContext, deadline: Deadline) => Promise<Value>,
    ) {
      const deadline = new Deadline(host.signal, timeoutMs);
      const { account } = host;
      try {
        return await deadline.race(async () =>
          task({ account, token: await host.token(), signal: deadline.signal }, deadline),
        );
      } catch (error) {
        throw deadline.signal.aborted ? toError(TIMEOUT) : error;
      } finally {
        deadline.end();
      }
    }

    /** The app reads this reply, so its progress can't be seen, and the deadline grows instead. */
    async function fetchDifference(stream: string, cursor: Cursor | undefined): Promise<Difference> {
      const timeoutMs = grownMs(silenceMs, missedDifferences);
      try {
        const answer = await withDeadline(timeoutMs, async (context) =>
          difference?.(stream, cursor, context),
        );
        missedDifferences = 0;
        return parseDifference(answer);
      } catch (error) {
        if (toFailure(error, '').code === TIMEOUT.code) missedDifferences += 1;
        throw error;
      }
    }

    const connection: SourceConnection = {
      host,
      ready,
      interrupted() {
        if (isReplayed()) return;
        clearTimeout(readyTimer);
        readyTimer = undefined;
        isReady = false;
      },
      fetch: (read, adapt = (parts) => parts) =>
        withDeadline(silenceMs, async (context, deadline) => {
          const parts = adapt(await request({ ...context, cursors: host.cursors() }));
          const built = buildRequest({ cache: 'no-store', ...parts }, context, headerNames);
          await confirmAuthor(built, context, signIns);
          readyTimer ??= setTimeout(assumeReady, READY_MS);
          return read(await fetch(built).catch(raiseNetwork), deadline);
        }),
      async pause(delayMs) {
        const { signal } = new Deadline(host.signal, Math.min(delayMs, MAX_WAIT_MS));
        if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
        if (host.signal.aborted) raiseNetwork();
      },
      async fail(reply) {
        const outcome = httpOutcome(reply);
        const isFinal = outcome.status === 'rejected';
        if (isFinal) await refused?.(reply, host);
        host.lost('error' in outcome ? outcome.error : NOT_A_STREAM, retryAfterMs(reply.headers));
        return isFinal;
      },
      lose: (thrown, waitMs) => host.lost(toFailure(thrown, 'source-failed'), waitMs),
    };
    run(connection)
      .catch(connection.lose)
      .finally(() => clearTimeout(readyTimer));

    return { difference: difference && fetchDifference };
  };
}

/** Takes as long as it must, while bytes keep coming. */
export function readWhole(response: Response, deadline: Deadline): Promise<HttpReply> {
  const watch = new TransformStream({
    transform(chunk, controller) {
      deadline.extend();
      controller.enqueue(chunk);
    },
  });
  return readReply(response, response.body?.pipeThrough(watch)).catch(raiseNetwork);
}

export function raiseNetwork(): never {
  throw toError(NETWORK);
}
