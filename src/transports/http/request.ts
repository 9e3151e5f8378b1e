import { TabpostError } from '../../protocol/errors.ts';

/** What `fetch` takes, with the URL and a shorthand for a JSON body. */
export interface HttpRequest extends Omit<RequestInit, 'signal' | 'redirect'> {
  /** Absolute, or relative to the worker's script. */
  url: string | URL;
  json?: unknown;
}

export interface HttpContext {
  account: string;
  /** From a tab's `getToken`. It goes out as a Bearer token, unless the request has its own `Authorization`. */
  token: string | undefined;
  /** Aborted at the deadline, and when the connection ends. */
  signal: AbortSignal;
}

/** A header's name, or `false` to leave it out. Another origin must allow each one in its preflight. */
export interface HeaderNames {
  /** Carries the randomId. Defaults to `Idempotency-Key`. */
  key?: string | false;
  /** Carries the account, percent-encoded. Defaults to `Tabpost-Account`. */
  account?: string | false;
  /** Carries how often the user has retried after a rejection. Defaults to `Tabpost-Generation`. */
  generation?: string | false;
}

const USUAL_NAMES = { key: 'idempotency-key', account: 'tabpost-account', generation: 'tabpost-generation' };

/** The headers of a send that an app's server may not expect. */
export function addedHeaders({ key, account, generation }: HeaderNames = {}): string[] {
  const names = [
    key ?? USUAL_NAMES.key,
    account ?? USUAL_NAMES.account,
    generation ?? USUAL_NAMES.generation,
  ];
  return names.filter((name) => name !== false);
}

/** Adds the headers that the app has not set itself. Without `send`, it is a request for updates. */
export function buildRequest(
  { url, json, ...init }: HttpRequest,
  { account, token, signal }: HttpContext,
  names: HeaderNames = {},
  send?: { key: string; generation?: number },
): Request {
  try {
    const headers = new Headers(init.headers);
    const add = (name: string | false, value: string | undefined) => {
      if (name && value && !headers.has(name)) headers.set(name, value);
    };
    add('authorization', token && `Bearer ${token}`);
    add('content-type', json === undefined ? undefined : 'application/json');
    add(names.account ?? USUAL_NAMES.account, encodeURIComponent(account));
    add(names.key ?? USUAL_NAMES.key, send?.key);
    add(names.generation ?? USUAL_NAMES.generation, send && String(send.generation ?? 0));
    const body = json === undefined ? init.body : JSON.stringify(json);
    const method = init.method ?? (send || body ? 'POST' : 'GET');
    // A send that followed a redirect could take a sign-in page's answer for its own.
    const redirect = send ? 'manual' : 'follow';
    return new Request(url, { ...init, method, headers, body, signal, redirect });
  } catch {
    // The browser's own message quotes the faulty value, which may be a credential.
    throw new TabpostError(
      'invalid-request',
      'The request could not be built. Check its URL and method, and that its headers and token are ASCII.',
    );
  }
}
