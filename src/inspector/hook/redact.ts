import type { Failure } from '../../protocol/errors.ts';
import { isObject, type Json } from '../../protocol/json.ts';

export const REDACTED = '[redacted]';

const SECRET_PART =
  'authori[sz]ation|cookie|token|secret|passw(?:or)?d|credential|api[-_]?key|[cx]srf|signature|session[-_]?(?:id|key)';
const SECRET_WORD = '(?:x-)?(?:auth|jwt|sig|sid|pwd)';
const SECRET_NAME = new RegExp(`${SECRET_PART}|^${SECRET_WORD}$`, 'i');
const AUTH_VALUE = /\b(Bearer|Basic) [\w.~+/=-]{16,}/g;
const JWT = /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;
const NAME_LETTER = String.raw`[\w.[\]-]`;
/** `name=value` in a URL, a form's body or a sentence. */
const SECRET_PARAMETER = new RegExp(
  `(?<!${NAME_LETTER})(${NAME_LETTER}{0,64}(?:${SECRET_PART})${NAME_LETTER}{0,64}|${SECRET_WORD})=` +
    String.raw`(?:"[^"]{1,256}"|'[^']{1,256}'|[^&#;\s"']+)`,
  'gi',
);
/** A string field of JSON that is itself inside a string, as a request's body is. */
const QUOTED_FIELD = /"([\w-]{1,64})"(\s{0,8}:\s{0,8})"(?:[^"\\]|\\.){0,8192}"/g;
const URL_PASSWORD = /(:\/\/[^\s/:@]{0,256}:)[^\s/@]{1,256}@/g;

/** Hides what looks like a credential inside a string: an Authorization value, a JWT, a URL's secrets. */
export function redactText(text: string): string {
  return text
    .replace(AUTH_VALUE, `$1 ${REDACTED}`)
    .replace(JWT, REDACTED)
    .replace(QUOTED_FIELD, (whole, name, colon) =>
      SECRET_NAME.test(name) ? `"${name}"${colon}"${REDACTED}"` : whole,
    )
    .replace(URL_PASSWORD, `$1${REDACTED}@`)
    .replace(SECRET_PARAMETER, `$1=${REDACTED}`);
}

/** Also hides the values of fields, and of `[name, value]` pairs, that are named like a credential. */
export function redactJson(value: Json): Json {
  if (typeof value === 'string') return redactText(value);
  if (Array.isArray(value)) {
    const [name] = value;
    const isSecretPair = value.length === 2 && typeof name === 'string' && /^[\w-]+$/.test(name);
    return isSecretPair && SECRET_NAME.test(name) ? [name, REDACTED] : value.map(redactJson);
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [
      key,
      SECRET_NAME.test(key) ? REDACTED : redactJson(child as Json),
    ]),
  );
}

export function redactFailure(error: Failure | undefined): Failure | undefined {
  return error && { code: error.code, message: redactText(error.message.slice(0, 1000)) };
}
