import { fromBase64 } from '../base64.ts';
import type { PageResponse } from '../messages.ts';
import { peek } from '../read-reply.ts';
import type { Ending, PageLink } from './link.ts';
import { attempt, intercept, serialise } from './requests.ts';
import type { Sightings } from './sightings.ts';

const BODILESS_STATUSES = [204, 205, 304];
const GATEWAY_STATUSES = [502, 503, 504];

type Native = (...args: unknown[]) => Promise<Response>;

export function hookFetch(link: PageLink, sightings: Sightings): void {
  intercept(window, 'fetch', (_, args, native) => {
    const [input, init] = args as [RequestInfo | URL, RequestInit | undefined];
    return attempt(() => capture(input, init ?? {}, native as Native)) ?? native(...args);
  });

  function capture(
    input: RequestInfo | URL,
    init: RequestInit,
    native: Native,
  ): Promise<Response> | undefined {
    const given = input instanceof Request ? input : undefined;
    const url = new URL(given?.url ?? `${input}`, document.baseURI);
    const method = (init.method ?? given?.method ?? 'GET').toUpperCase();
    sightings.note(method, url, init.headers ?? given?.headers);
    const use = link.sort(method, url);
    const isReadable = !(init.body instanceof ReadableStream) && (init.mode ?? given?.mode) !== 'no-cors';
    if (!use || !isReadable || (init.signal ?? given?.signal)?.aborted) return undefined;
    // A request made as the page unloads can't wait for the rules.
    if (init.keepalive && !link.config) return undefined;

    const request = new Request(input, init);
    const serialised = serialise(request, init.body);
    if (use === 'watch') return observe(native(request), request.signal, link.watch(serialised));
    return new Promise((resolve, reject) => {
      const { signal } = request;
      signal.addEventListener('abort', () => reject(signal.reason));
      link.hold(serialised, signal, (answer, report) => {
        if (answer.t === 'error') return reject(new TypeError(`Failed to fetch. ${answer.message}`));
        if (answer.t === 'response') return resolve(toResponse(answer.response, url));
        if (answer.t === 'pass') return resolve(observe(native(request), signal, report));
        for (const [name, value] of Object.entries(answer.headers)) request.headers.set(name, value);
        // A body can be sent only once.
        const made = native(answer.isPatient ? request.clone() : request);
        const end = () => resolve(observe(made, signal, report));
        const wait = () => (answer.isPatient && !signal.aborted ? report({ isHeld: true }) : end());
        made.then(({ status }) => (GATEWAY_STATUSES.includes(status) ? wait() : end()), wait);
      });
    });
  }
}

/** The page gets the browser's own response, and the host a look at its start. */
function observe(
  made: Promise<Response>,
  signal: AbortSignal,
  report: (ending: Ending) => void,
): Promise<Response> {
  made.then(peek).then(
    (reply) => report({ reply }),
    () => report({ isAborted: signal.aborted }),
  );
  // A promise of its own, so that a rejection that the app leaves unhandled is still reported as one.
  return made.then();
}

function toResponse({ base64, redirectedTo, ...init }: PageResponse, url: URL): Response {
  const body = BODILESS_STATUSES.includes(init.status) ? null : fromBase64(base64);
  const locate = (response: Response): Response =>
    Object.defineProperties(response, {
      url: { value: redirectedTo ?? url.href.split('#')[0] },
      redirected: { value: redirectedTo !== undefined },
      type: { value: url.origin === location.origin ? 'basic' : 'cors' },
      clone: { value: () => locate(Response.prototype.clone.call(response)) },
    });
  return locate(new Response(body, init));
}
