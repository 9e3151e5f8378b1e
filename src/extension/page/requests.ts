/** What the hooks on `fetch`, `XMLHttpRequest` and forms share. */
import { toBase64 } from '../base64.ts';
import { MAX_BODY_BYTES, type PageRequest } from '../messages.ts';

/**
 * `request` was built from `body`, so it has the bytes and the boundary that the browser would have sent.
 * Gives nothing for a body that is too large or can't be read.
 */
export function serialise(
  request: Request,
  body: unknown,
  form?: PageRequest['form'],
): PageRequest | Promise<PageRequest | undefined> {
  const url = new URL(request.url);
  url.hash = '';
  const head = {
    method: request.method,
    url: url.href,
    headers: Object.fromEntries(request.headers),
    cookies: sendsCookies(request.credentials, url),
    referrer: location.href,
    form,
  };
  const isText = typeof body === 'string' || body instanceof URLSearchParams;
  const text = isText ? body.toString() : undefined;
  // JSON may take six bytes for a character.
  if (text !== undefined && text.length * 6 <= MAX_BODY_BYTES)
    return { ...head, body: { text: text.toWellFormed() } };
  if (knownSize(body) > MAX_BODY_BYTES) return Promise.resolve(undefined);
  return request
    .clone()
    .bytes()
    .then((bytes) =>
      bytes.length > MAX_BODY_BYTES ? undefined : { ...head, body: { base64: toBase64(bytes) } },
    )
    .catch(() => undefined);
}

function knownSize(body: unknown): number {
  const parts = body instanceof FormData ? [...body.values()] : [body];
  return parts.reduce<number>((sum, part) => sum + (part instanceof Blob ? part.size : 0), 0);
}

function sendsCookies(credentials: RequestCredentials | undefined, url: URL): boolean {
  return credentials === 'include' || (credentials !== 'omit' && url.origin === location.origin);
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
