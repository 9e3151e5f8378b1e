/** The route for Node's own server, and for Express. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import { bodyIsGone, type Chunks } from './body.ts';
import { type RouteHost, serveRoute } from './serve.ts';

/** With what Express and body parsers add. */
export type NodeRequest = IncomingMessage & { body?: unknown; originalUrl?: string };

export async function serveNode(
  host: RouteHost,
  request: NodeRequest,
  response: ServerResponse,
): Promise<void> {
  const { status, headers, body } = await serveRoute(host, {
    method: request.method,
    url: request.originalUrl ?? request.url,
    headers: request.headers,
    body: () => bodyOf(request),
  });
  // The unread rest of a request would be taken for the next one.
  if (status === 413) response.shouldKeepAlive = false;
  response.writeHead(status, headers);
  if (typeof body === 'object') pipeline(body, response, () => undefined);
  else response.end(body);
}

function bodyOf(request: NodeRequest): Chunks {
  // Leaving the loop early must not close the connection, which has a refusal to carry.
  if (!request.readableDidRead) return request.iterator({ destroyOnReturn: false });
  const { body } = request;
  if (body === undefined) throw bodyIsGone();
  return [
    body instanceof Uint8Array ? body : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)),
  ];
}
