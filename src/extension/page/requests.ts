/** What the hooks on `fetch` and `XMLHttpRequest` share. */
import { toBase64 } from '../base64.ts';
import { MAX_BODY_BYTES, MAX_SAMPLE_BYTES, type PageRequest, type Sighting } from '../messages.ts';
import { isCredentialName, pickHeaders } from '../rules/secrets.ts';
import type { PageLink } from './link.ts';

const SIGHTING_INTERVAL_MS = 1000;

/**
 * `request` was built from `body`, so it has the bytes and the boundary that the browser would have sent.
 * Gives nothing for a body that is too large or can't be read.
 */
export function serialise(
  request: Request,
  body: unknown,
  maxBytes = MAX_BODY_BYTES,
): PageRequest | Promise<PageRequest | undefined> {
  const url = new URL(request.url);
  url.hash = '';
  const head = {
    method: request.method,
    url: url.href,
    headers: Object.fromEntries(request.headers),
    cookies: sendsCookies(request.credentials, url),
  };
  const isText = typeof body === 'string' || body instanceof URLSearchParams;
  const text = isText ? body.toString() : undefined;
  // JSON may take six bytes for a character.
  if (text !== undefined && text.length * 6 <= maxBytes)
    return { ...head, body: { text: text.toWellFormed() } };
  if (knownSize(body) > maxBytes) return Promise.resolve(undefined);
  return request
    .clone()
    .bytes()
    .then((bytes) => (bytes.length > maxBytes ? undefined : { ...head, body: { base64: toBase64(bytes) } }))
    .catch(() => undefined);
}

function knownSize(body: unknown): number {
  const parts = body instanceof FormData ? [...body.values()] : [body];
  return parts.reduce<number>((sum, part) => sum + (part instanceof Blob ? part.size : 0), 0);
}

export async function sample(link: PageLink, request: Request, body: unknown): Promise<void> {
  const serialised = await serialise(request, body, MAX_SAMPLE_BYTES);
  if (serialised) link.post({ t: 'sample', request: serialised });
}

function sendsCookies(credentials: RequestCredentials | undefined, url: URL): boolean {
  return credentials === 'include' || (credentials !== 'omit' && url.origin === location.origin);
}

/** Reports the credentials on requests to a rule's origin: at once if they are new, else once a second. */
export class Sightings {
  readonly #link: PageLink;
  readonly #reported = new Map<string, string>();
  readonly #due = new Map<string, Sighting>();

  constructor(link: PageLink) {
    this.#link = link;
  }

  note(url: URL, headers: HeadersInit | undefined, credentials: RequestCredentials | undefined): void {
    const { origin } = url;
    if (!this.#link.config?.requests.some((rule) => rule.url.startsWith(`${origin}/`))) return;
    // Reading an iterator would use it up before the browser sees it.
    if (headers && 'next' in headers) return;
    const picked = headers ? pickHeaders(new Headers(headers), isCredentialName) : {};
    const sighting = { origin, headers: picked, cookies: sendsCookies(credentials, url) };
    const json = JSON.stringify(picked);
    if (json !== '{}' && json !== this.#reported.get(origin)) {
      this.#reported.set(origin, json);
      this.#link.post({ t: 'seen', sighting });
    }
    if (this.#due.size === 0) setTimeout(() => this.#flush(), SIGHTING_INTERVAL_MS);
    this.#due.set(origin, sighting);
  }

  #flush(): void {
    for (const sighting of this.#due.values()) this.#link.post({ t: 'seen', sighting });
    this.#due.clear();
  }
}

/** A fault in a hook must not reach the page, which then gets the browser's own behaviour. */
export function attempt<Value>(task: () => Value): Value | undefined {
  try {
    return task();
  } catch {
    return undefined;
  }
}

/** Replaces a method with a proxy of itself, which keeps its name, its length and its look of being native. */
export function intercept<Target extends object, Name extends keyof Target>(
  target: Target,
  name: Name,
  handle: (self: Target, args: unknown[], native: (...args: unknown[]) => unknown) => unknown,
): void {
  target[name] = new Proxy(target[name] as Target[Name] & (() => unknown), {
    apply: (method, self, args) => handle(self, args, (...given) => Reflect.apply(method, self, given)),
  });
}
