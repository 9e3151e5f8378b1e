/** Serves one HTTP request as a short session. */
import type { Readable } from 'node:stream';
import { type Failure, TabpostError } from '../../protocol/errors.ts';
import {
  EVENT_STREAM,
  LISTEN_HEADER,
  LISTEN_MODES,
  PACKED_BODY,
  PACKED_STREAM,
  PLAIN_BODY,
} from '../../protocol/route.ts';
import type { AcceptOptions, ServerSocket, SocketHandle } from '../socket/socket.ts';
import type { UpgradeRequest } from '../types.ts';
import { type Chunks, receiveBody } from './body.ts';
import type { BodyTurns } from './body-turns.ts';
import { keepListening } from './listen.ts';
import { EventReply } from './reply.ts';

export interface RouteRequest extends UpgradeRequest {
  method: string | undefined;
  /** Throws if the app has read it and kept nothing. */
  body(): Chunks;
}

export interface RouteResponse {
  status: number;
  headers: Record<string, string>;
  /** Destroy a stream when the client has gone. */
  body?: string | Readable;
}

export interface RouteHost {
  bodyTurns: BodyTurns;
  allows(request: UpgradeRequest): boolean;
  /** Runs `task` once the event loop has time. Many requests may arrive in one of its rounds. */
  inTurn(task: () => void): void;
  accept(socket: ServerSocket, request: UpgradeRequest, options: AcceptOptions): SocketHandle;
}

const STREAM_HEADERS = {
  // `no-transform` keeps compression middleware from holding events back, and the other header nginx.
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
  'x-content-type-options': 'nosniff',
};
const PREFLIGHT_HEADERS = {
  'access-control-allow-methods': 'POST',
  'access-control-allow-headers': `content-type, ${LISTEN_HEADER}`,
  'access-control-max-age': '86400',
};

const FORBIDDEN_ORIGIN = { code: 'forbidden-origin', message: 'This origin may not connect.' };
const NOT_A_POST = {
  code: 'invalid-request',
  message: "This URL takes the POSTs of tabpost's routeTransport.",
};
const WRONG_TYPE = { code: 'invalid-request', message: `Send ${PLAIN_BODY} or ${PACKED_BODY}.` };
const UNREADABLE = { code: 'invalid-request', message: "The request's body could not be read." };

export async function serveRoute(host: RouteHost, request: RouteRequest): Promise<RouteResponse> {
  if (!host.allows(request)) return refusal(403, FORBIDDEN_ORIGIN);
  if (request.method === 'POST') await host.bodyTurns.begin(request.headers['content-length']);
  const response = await new Promise<RouteResponse>((resolve) =>
    host.inTurn(() => resolve(respond(host, request))),
  );
  const { origin } = request.headers;
  const cors = origin && {
    'access-control-allow-origin': origin,
    'access-control-allow-credentials': 'true',
  };
  return { ...response, headers: { ...response.headers, ...cors, vary: 'origin' } };
}

async function respond(
  host: RouteHost,
  { method, headers, url, body }: RouteRequest,
): Promise<RouteResponse> {
  if (method === 'OPTIONS') return { status: 204, headers: PREFLIGHT_HEADERS };
  if (method !== 'POST') return refusal(405, NOT_A_POST, { allow: 'POST, OPTIONS' });
  // No form can send either type, and no other site's script can without a preflight.
  const type = headers['content-type']?.split(';')[0]?.trim().toLowerCase();
  if (type !== PLAIN_BODY && type !== PACKED_BODY) return refusal(415, WRONG_TYPE);

  const mode = LISTEN_MODES.find((each) => each === headers[LISTEN_HEADER]);
  // A compressor for each open stream would take many times the memory of the rest.
  const isCompressed = !mode && String(headers.accept).includes(PACKED_STREAM);
  const reply = new EventReply(isCompressed);
  const handle = host.accept(reply, { headers, url }, { listens: mode !== undefined, splitsFrames: false });
  reply.body.on('drain', handle.drained).on('close', handle.closed).on('error', handle.closed);
  if (mode) keepListening(reply, handle, mode);

  let answered: () => Promise<void>;
  try {
    answered = await receiveBody(body(), type === PACKED_BODY, handle, reply, host.bodyTurns);
  } catch (error) {
    reply.terminate();
    const failure = error instanceof TabpostError ? error : UNREADABLE;
    // SvelteKit's own limit on a body's size shows as an error with this status.
    const isTooLarge = failure.code === 'frame-too-large' || (error as { status?: number })?.status === 413;
    return refusal(isTooLarge ? 413 : 400, failure);
  }
  answered().then(
    () => mode || reply.end(),
    ({ code, message }: Failure) => {
      reply.send(JSON.stringify({ t: 'error', error: { code, message } }));
      reply.close();
    },
  );
  return {
    status: 200,
    headers: { ...STREAM_HEADERS, 'content-type': isCompressed ? PACKED_STREAM : EVENT_STREAM },
    body: reply.body,
  };
}

function refusal(status: number, { code, message }: Failure, headers = {}): RouteResponse {
  return {
    status,
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify({ code, message }),
  };
}
