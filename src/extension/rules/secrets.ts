/** Tells credentials and private forms by their names. This also runs in web pages. */
import { type Fields, leaves } from './match.ts';

const CSRF =
  /csrf|xsrf|authenticity.?token|verification.?token|^_token$|(wp|ajax).?nonce|edit.?token|form.?(token|key)|^sectok$/i;
const LOGIN = /auth(?!or$|or[^i])|token|session|api.?key|secret|jwt|^x-user-id$/i;
/** They differ for each message, or count a model's tokens. */
const PER_MESSAGE = /idempoten|request.?id|trace|tokens$|captcha/i;
const PRIVATE_KEY =
  /pass(word|wd|phrase|code)|(^|[_-])(pass|pwd?|pin|t?otp|cv[vc]2?|csc|iban|ssn)([_-]code)?$|(card|cc|account|routing).?(num|no$)|credit.?card|security.?code|client.?secret|payment.?method/i;
const PRIVATE_PATH =
  /\/(log-?[io]n|sign[-_]?(in|up)|register|oauth2?|password|checkout|pay(ments?)?|billing|charges)(\.\w+)?(\/|$)/i;
/** A whole part of a path, since a topic may be called "login-problem". */
const SIGN_IN =
  /(^|\/)(wp-|user[-_]?|\w+:user)?(log|sign)[-_]?(in|on|out|off)(\.\w+)?($|[/;])|\/sessions?\/new\/?$/i;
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

/** Whether it is where one signs in or out. Of a query only the verbs count, not where it returns to. */
export function isSignInAddress({ pathname, searchParams }: URL): boolean {
  return [pathname, ...['action', 'do', 'title'].map((key) => searchParams.get(key) ?? '')].some((part) =>
    SIGN_IN.test(part),
  );
}

interface Cookie {
  name: string;
  httpOnly: boolean;
}

const isLasting = ({ name }: Cookie) => !CSRF.test(name) && !PASSING_COOKIE.test(name);

const mayBeLogin = (cookie: Cookie) =>
  isLasting(cookie) && (cookie.httpOnly || LOGIN_COOKIE.test(cookie.name));

/** A blog remembers the name in its comment form as the "author", who is not signed in. */
export const looksLikeLogin = (cookie: Cookie): boolean =>
  mayBeLogin(cookie) && !/author(?!i)/i.test(cookie.name);

/** The cookies that say who is signed in. Where none looks the part, any of them may. */
export function loginCookies<Each extends Cookie>(cookies: Each[]): Each[] {
  return cookies.filter(cookies.some(mayBeLogin) ? mayBeLogin : isLasting);
}

/** The credentials among named values, by locator. `place` is `header`, `query` or `body`. */
export function tokensIn(place: string, values: Iterable<[string, string]>): Record<string, string> {
  // Outside the headers, a `sessionId` names a conversation as often as a login.
  const isToken = (name: string) => isCredentialName(name) && (place === 'header' || !/id$/i.test(name));
  const found = [...values].filter(([name, value]) => value !== '' && isToken(name));
  return Object.fromEntries(found.map(([name, value]) => [`${place}.${name}`, value]));
}

/** A login or payment form. `path` is the rule's, so that a room called "billing" is not taken for one. */
export function isSensitive(path: string, { body, query }: Fields): boolean {
  return (
    PRIVATE_PATH.test(path) ||
    leaves({ body, query }).some(
      ({ locator, value }) => value !== '' && locator.split(/[.[\]]/).some(isPrivateName),
    )
  );
}
