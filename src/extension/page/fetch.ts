import { fromBase64 } from '../base64.ts';
import type { PageResponse } from '../messages.ts';
import type { PageLink } from './link.ts';
import { attempt, intercept, type Sightings, sample, serialise } from './requests.ts';

const BODILESS_STATUSES = [204, 205, 304];

export function hookFetch(link: PageLink, sightings: Sightings): void {
  intercept(window, 'fetch', (_, args, native) => {
    const [input, init] = args as [RequestInfo | URL, RequestInit | undefined];
    return attempt(() => capture(input, init ?? {}, native)) ?? native(...args);
  });

  function capture(input: RequestInfo | URL, init: RequestInit, native: (request: Request) => unknown) {
    const given = input instanceof Request ? input : undefined;
    const url = new URL(given?.url ?? `${input}`, document.baseURI);
    const method = (init.method ?? given?.method ?? 'GET').toUpperCase();
    // A request made as the page unloads can't wait for the rules.
    const wanted = link.wants(method, url) && !(init.keepalive && !link.config);
    const canHold = !(init.body instanceof ReadableStream) && (init.mode ?? given?.mode) !== 'no-cors';
    if (!wanted) sightings.note(url, init.headers ?? given?.headers, init.credentials ?? given?.credentials);
    if (!canHold || (init.signal ?? given?.signal)?.aborted) return undefined;
    if (!wanted) {
      if (link.learnsFrom(method)) void sample(link, new Request(given?.clone() ?? input, init), init.body);
      return undefined;
    }

    const request = new Request(input, init);
    const { signal } = request;
    return new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      link
        .hold(serialise(request, init.body), signal)
        .then((answer) => {
          if (answer.t === 'error') throw new TypeError(`Failed to fetch. ${answer.message}`);
          return answer.t === 'pass' ? native(request) : toResponse(answer.response, url);
        })
        .then(resolve, reject);
    });
  }
}

function toResponse({ base64, ...init }: PageResponse, url: URL): Response {
  const body = BODILESS_STATUSES.includes(init.status) ? null : fromBase64(base64);
  const locate = (response: Response): Response =>
    Object.defineProperties(response, {
      url: { value: url.href.split('#')[0] },
      type: { value: url.origin === location.origin ? 'basic' : 'cors' },
      clone: { value: () => locate(Response.prototype.clone.call(response)) },
    });
  return locate(new Response(body, init));
}
