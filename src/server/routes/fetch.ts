/** The route for frameworks that speak `Request` and `Response`. */
import type { Readable } from 'node:stream';
import { bodyIsGone } from './body.ts';
import { type RouteHost, serveRoute } from './serve.ts';

export async function serveFetch(host: RouteHost, request: Request): Promise<Response> {
  const url = new URL(request.url);
  const { status, headers, body } = await serveRoute(host, {
    method: request.method,
    url: url.pathname + url.search,
    // Frameworks rebuild the URL from their own settings, so it only stands in for a missing header.
    headers: { host: url.host, ...Object.fromEntries(request.headers) },
    body() {
      if (request.bodyUsed) throw bodyIsGone();
      return request.body ?? [];
    },
  });
  return new Response(typeof body === 'object' ? toWebStream(body, request) : body, { status, headers });
}

/** `Readable.toWeb` reads thousands of chunks ahead, which would hide a slow reader from the limits. */
function toWebStream(body: Readable, request: Request): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  let isCancelled = false;
  const cancel = () => void body.destroy();
  // Some hosts only abort the request, and some only cancel the stream.
  if (request.signal.aborted) cancel();
  request.signal.addEventListener('abort', cancel);
  // This also keeps the request alive. Its signal follows the host's only until it is collected.
  body.on('close', () => request.signal.removeEventListener('abort', cancel));
  return new ReadableStream(
    {
      async pull(controller) {
        // A body that is cut short just ends. The client knows what it is still owed.
        const chunk = await chunks.next().catch(() => undefined);
        if (isCancelled) return;
        if (chunk?.value) controller.enqueue(chunk.value);
        else controller.close();
      },
      cancel() {
        isCancelled = true;
        cancel();
      },
    },
    { highWaterMark: 0 },
  );
}
