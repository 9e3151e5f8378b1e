import { REDACTED } from '../inspector/hook/redact.ts';
import type { Json } from '../protocol/json.ts';
import type { FormFacts } from './messages.ts';
import { isCredentialName, isPrivateName } from './rules/secrets.ts';

export const DEFAULT_MAX_AGE_SECONDS = 24 * 3600;

/**
 * An entry's payload. It never changes, and it is the only place where a credential is stored. The optional
 * fields are absent from entries of format 1.
 */
export type Captured = {
  /** The site's origin, which is also the outbox's account. */
  site: string;
  /** The origin of the frame that made it, if that is another. */
  from?: string;
  /** The page's id for the call. */
  call: string;
  rule: string;
  /** What is ordered together. The entry's own lane may have a suffix. */
  lane?: string;
  method: string;
  url: string;
  headers: Record<string, string>;
  cookies: boolean;
  referrer?: string;
  form?: FormFacts;
  /** Absent if it is binary or large. It is then the entry's only file. */
  body?: string;
  text: string;
  /** The id of the kept text, if the user typed it. */
  typed?: string;
  /** Equal for a request and its retry. */
  fingerprint: string;
  hasId: boolean;
  dedupWindowMs: number;
  login: Login;
};

/** The sign-in that an entry was written under. */
export type Login = {
  /** See `People`. */
  person?: string;
  /** When it was captured. */
  readAt?: number;
  /** Format 1 had these in place of `person`: hashes of the login cookies, and of a displaced author's name. */
  cookieStamp?: string;
  awaitedUser?: string;
};

export const captured = (payload: unknown): Captured => payload as Captured;

/** A payload as it may be shown or exported. */
export function redactPayload(payload: Json): Json {
  const { rule, method, url, headers, body, text, dedupWindowMs } = captured(payload);
  const address = new URL(url);
  address.search = redactForm(address.search);
  return {
    rule,
    method,
    url: address.href,
    headers: redactJson(JSON.stringify(headers)),
    body: redactBody(body, headers['content-type']),
    text,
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
