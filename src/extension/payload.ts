import { REDACTED } from '../inspector/hook/redact.ts';
import type { Json } from '../protocol/json.ts';
import type { PageResponse, Sighting } from './messages.ts';
import { isCredentialName, isPrivateName } from './rules/secrets.ts';

/** The worker plugin that takes a `SiteCall`. */
export const SITE_PLUGIN = 'site';
/** Error codes that both the worker and the host act on. */
export const OTHER_LOGIN = 'other-login';
export const CORS_REFUSED = 'cors-refused';
export const DEFAULT_MAX_AGE_SECONDS = 24 * 3600;

/** An entry's payload. It is the only place where a credential is stored. */
export type Captured = {
  /** The page's origin, which is also the outbox's account. */
  site: string;
  /** The page's id for the call. */
  call: string;
  rule: string;
  method: string;
  url: string;
  headers: Record<string, string>;
  cookies: boolean;
  /** Absent if it is binary or large. It is then the entry's only file. */
  body?: string;
  /** A CSRF token in the body: as it was captured, and as it is to be sent. */
  csrf?: { captured: string; current: string };
  text: string;
  /** Equal for a request and its retry. */
  fingerprint: string;
  hasId: boolean;
  dedupWindowMs: number;
  login: Login;
};

export type Login = {
  /** A hash of the login cookies, or empty without any. */
  cookieStamp: string;
  /** When the cookies were read, as the request was captured. */
  readAt?: number;
  /** When the server last refused these credentials. */
  refusedAt?: number;
  /** A refusal that did not name its cause has already been put down to a stale token once. */
  doubted?: boolean;
  /** The login that the user was asked about. Their retry is their consent to it. */
  offered?: string;
  /** Who wrote it, while someone else is signed in. */
  awaitedUser?: string;
};

/** The worker's word to the held call. It is a signal, so that no response is ever stored. */
export type Answered = {
  key: string;
  /** `paused`: the entry stays, but the app must see the refusal to renew its credentials. */
  verdict: 'sent' | 'rejected' | 'paused';
  /** Absent if CORS hides it from the page. */
  response?: PageResponse;
};

/** Where a request is going: all that a probe needs. */
export type Route = Pick<Captured, 'site' | 'call' | 'rule' | 'method' | 'url' | 'cookies' | 'dedupWindowMs'>;

export type SiteCall =
  | { t: 'seen'; sighting: Sighting }
  /** An entry is about to be saved. Answered when its probe is. */
  | { t: 'prepare'; route: Route }
  /** Ends the pauses for a sign-in. */
  | { t: 'resume' };

export const captured = (payload: unknown): Captured => payload as Captured;

/** What a list shows for an entry. One login's text is not shown to another. */
export function entryText(payload: Json): string {
  const { text, login, rule } = captured(payload);
  return login.awaitedUser === undefined ? text || `A message (${rule})` : 'A message from another login';
}

/** A payload as it may be shown or exported. */
export function redactPayload(payload: Json): Json {
  const { rule, method, url, headers, body, dedupWindowMs, login } = captured(payload);
  const address = new URL(url);
  address.search = redactForm(address.search);
  return {
    rule,
    method,
    url: address.href,
    headers: redactJson(JSON.stringify(headers)),
    body: login.awaitedUser === undefined ? redactBody(body, headers['content-type']) : REDACTED,
    text: entryText(payload),
    dedupWindowMs,
  };
}

const isSecret = (name: string) => isCredentialName(name) || isPrivateName(name);

function redactBody(body: string | undefined, type = ''): Json {
  if (body === undefined) return null;
  try {
    return redactJson(body);
  } catch {
    return /urlencoded/i.test(type) ? redactForm(body) : `${body.length} characters`;
  }
}

function redactJson(json: string): Json {
  return JSON.parse(json, (key, value) => (isSecret(key) ? REDACTED : value));
}

function redactForm(form: string): string {
  const pairs = [...new URLSearchParams(form)].map(([key, value]) => [key, isSecret(key) ? REDACTED : value]);
  return new URLSearchParams(pairs).toString();
}
