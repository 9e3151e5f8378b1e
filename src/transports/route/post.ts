/** One HTTP request: a hello with frames out, and a stream of frames back. */
import { type Failure, toFailure } from '../../protocol/errors.ts';
import { parseServerFrame } from '../../protocol/parse-server-frame.ts';
import {
  EVENT_STREAM,
  LISTEN_HEADER,
  type ListenMode,
  PACKED_BODY,
  PACKED_STREAM,
  PLAIN_BODY,
} from '../../protocol/route.ts';
import type { ServerFrame } from '../../protocol/wire.ts';
import { helloText, type Place } from '../frames/greeting.ts';
import { Deadline, grownMs } from '../http/deadline.ts';
import { blockReader } from '../http/event-parser.ts';
import { type HttpReply, httpOutcome, NETWORK, readReply, TIMEOUT } from '../http/outcome.ts';
import type { LinkHost } from '../transport.ts';

/** As UTF-8 this is within the 100 kB that Express's JSON parser takes, in any script. */
const MAX_PLAIN_LENGTH = 32 * 1024;
/** How long a response may be silent. A server at work says so more often. */
export const ANSWER_MS = 7000;
/** `fetch` shows no progress while it uploads, so a body gets the time that it takes at 5 kB/s, and more after a miss. */
const UPLOAD_BYTES_PER_MS = 5;

export const CUT: Failure = { code: 'cut-short', message: 'The response ended before the answer.' };
const NOT_THE_ROUTE: Failure = {
  code: 'unexpected-page',
  message: "Something other than tabpost's route has answered. Sign in to the network, or check the URL.",
};

/** Where the route is, and what earlier links have shown. */
export interface Route {
  url: string;
  credentials: RequestCredentials;
  /** The last link has failed. */
  isSuspect: boolean;
  /** Something on the way holds a response back until it has ended. */
  isBuffered: boolean;
  /** How many links in a row have timed out. */
  misses: number;
}

export interface Post {
  frames?: string[];
  /** The answer may be long enough to repay the server's compressing it. */
  expectsMuch?: boolean;
  listen?: { mode: ListenMode; place: Place };
  signal: AbortSignal;
  /** How long nothing may arrive: at first, and once something has. */
  firstMs: number;
  silenceMs: number;
  receive(frame: ServerFrame): void;
}

/** How a request has ended. Nothing here speaks for a send that it does not prove to be unsent. */
export interface Ending {
  /** `cut` is a response that began as the server's, and ended with or without its last frames. */
  by: 'cut' | 'server' | 'proxy' | 'network' | 'timeout';
  error: Failure;
  /** None of its frames has been run. */
  unsent?: boolean;
  waitMs?: number;
  status?: number;
}

/** Never rejects. */
export async function post(
  { url, credentials, misses }: Route,
  host: LinkHost,
  request: Post,
): Promise<Ending> {
  const { frames = [], listen, signal, receive } = request;
  let body: Body;
  try {
    body = await toBody(host, await host.token(), listen?.place ?? { cursors: {} }, frames);
  } catch (error) {
    return { by: 'network', error: toFailure(error, 'no-token'), unsent: true };
  }

  const deadline = new Deadline(signal, request.firstMs + grownMs(body.bytes / UPLOAD_BYTES_PER_MS, misses));
  let isAdmitted = false;
  try {
    const response = await fetch(url, {
      method: 'POST',
      headers: {
        'content-type': body.type,
        accept: request.expectsMuch ? `${EVENT_STREAM}, ${PACKED_STREAM}` : EVENT_STREAM,
        ...(listen && { [LISTEN_HEADER]: listen.mode }),
      },
      body: body.content,
      credentials,
      // A sign-in page must get neither the token nor the sends.
      redirect: 'manual',
      signal: deadline.signal,
    });
    const reader = eventsOf(response)?.getReader();
    if (!reader) return endingOf(await readReply(response));

    const decoder = new TextDecoder();
    const toBlocks = blockReader('', () => undefined);
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      deadline.extend(request.silenceMs);
      for (const { data } of toBlocks(decoder.decode(chunk.value, { stream: true }))) {
        if (!data || signal.aborted) continue;
        const frame = parseServerFrame(data);
        if (frame?.t === 'error') return { ...frame, by: 'server', unsent: !isAdmitted };
        // A garbled frame may have been the one that says so.
        isAdmitted ||= frame?.t !== 'alive';
        if (frame) receive(frame);
      }
    }
  } catch {
    if (deadline.signal.aborted) return { by: 'timeout', error: TIMEOUT };
  } finally {
    deadline.end();
  }
  return { by: isAdmitted ? 'cut' : 'network', error: isAdmitted ? CUT : NETWORK };
}

/** Absent if the response is not the route's. */
function eventsOf({ ok, headers, body }: Response): ReadableStream<Uint8Array> | null | undefined {
  const type = ok ? headers.get('content-type') : undefined;
  if (type?.startsWith(PACKED_STREAM)) return body?.pipeThrough(new DecompressionStream('gzip'));
  return type?.startsWith(EVENT_STREAM) ? body : undefined;
}

function endingOf(reply: HttpReply): Ending {
  const { status } = reply;
  const outcome = status >= 200 && status < 300 ? undefined : httpOutcome(reply);
  if (outcome?.status === 'retry') return { ...outcome, by: 'proxy', status };
  if (outcome?.status === 'rejected') return { by: 'proxy', error: outcome.error, status, unsent: true };
  return { by: 'proxy', error: NOT_THE_ROUTE, status };
}

interface Body {
  type: string;
  content: string | Blob;
  bytes: number;
}

async function toBody(
  host: LinkHost,
  token: string | undefined,
  place: Place,
  frames: string[],
): Promise<Body> {
  const plain = helloText(host, { token, ...place }, frames);
  if (plain.length <= MAX_PLAIN_LENGTH || frames.length === 0)
    return { type: PLAIN_BODY, content: plain, bytes: plain.length };
  // The token stays out of it, or the size could tell how much of it someone else's text has guessed.
  const packed = new Blob([frames.join('\n')]).stream().pipeThrough(new CompressionStream('gzip'));
  const content = new Blob([
    helloText(host, { token, ...place }, []),
    '\n',
    await new Response(packed).arrayBuffer(),
  ]);
  return { type: PACKED_BODY, content, bytes: content.size };
}
