/** Tells credentials and private forms by their names. This also runs in web pages. */
import { type Fields, leaves } from './match.ts';

const CSRF = /csrf|xsrf|authenticity.?token|verification.?token|^_token$|wp.?nonce/i;
const LOGIN = /auth(?!or$|or[^i])|token|session|api.?key|secret|jwt|^x-user-id$/i;
const PER_MESSAGE = /idempoten|request.?id|trace/i;
const PRIVATE_KEY =
  /pass(word|wd|phrase|code)|^(pass|pwd|pin|t?otp|cv[vc]2?|csc|iban|ssn)$|(card|cc|account|routing).?(num|no$)|credit.?card|security.?code|client.?secret|payment.?method/i;
const PRIVATE_PATH =
  /\/(log-?[io]n|sign[-_]?(in|up)|register|oauth2?|password|checkout|pay(ments?)?|billing|charges)(\.\w+)?(\/|$)/i;
/** Many sites keep their login where scripts can read it, so HttpOnly is not the only sign. */
const LOGIN_COOKIE = /sess|auth|token|login|logged|sid$|user|uid|jwt|account|remember/i;
/** Set by analytics, bot filters and load balancers, and renewed while the login stays the same. */
const PASSING_COOKIE =
  /^(_+cf|cf_|awsalb|ak_bmsc|bm_|_abck|incap_|visid_incap|_hj|_uet|ajs_|amp_|_ga|_gid|_fbp|_pk_)/i;

export const isCsrfName = (name: string): boolean => CSRF.test(name);

/** Whether a header or a field says who is asking. */
export const isLoginName = (name: string): boolean =>
  LOGIN.test(name) && !CSRF.test(name) && !PER_MESSAGE.test(name);

export const isCredentialName = (name: string): boolean => isCsrfName(name) || isLoginName(name);

export const isPrivateName = (name: string): boolean => PRIVATE_KEY.test(name);

/** The cookies that say who is signed in. Where none looks the part, any of them may. */
export function loginCookies<Cookie extends { name: string; httpOnly: boolean }>(
  cookies: Cookie[],
): Cookie[] {
  const lasting = cookies.filter(({ name }) => !CSRF.test(name) && !PASSING_COOKIE.test(name));
  const likely = lasting.filter(({ name, httpOnly }) => httpOnly || LOGIN_COOKIE.test(name));
  return likely.length > 0 ? likely : lasting;
}

export function pickHeaders(
  headers: Iterable<[string, string]>,
  wanted: (name: string) => boolean,
): Record<string, string> {
  return Object.fromEntries([...headers].filter(([name]) => wanted(name)));
}

/** A login or payment form. `path` is the rule's, so that a room called "billing" is not taken for one. */
export function isSensitive(path: string, { body, query }: Fields): boolean {
  return (
    PRIVATE_PATH.test(path) ||
    leaves({ body, query }).some(({ locator }) => locator.split(/[.[\]]/).some(isPrivateName))
  );
}
