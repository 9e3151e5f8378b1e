import { TabpostError } from './errors.ts';
import { MAX_NAME_LENGTH, MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH } from './limits.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

// Databases refuse NUL and replace half a surrogate pair, which would merge two names into one.
const UNSTORABLE = /[\0\p{Surrogate}]/u;

export function isName(value: unknown): value is string {
  return (
    typeof value === 'string' && value !== '' && value.length <= MAX_NAME_LENGTH && !UNSTORABLE.test(value)
  );
}

const NON_ASCII = /[^ -~]/;

/**
 * Returns a private copy of a payload, its JSON and its size in bytes. Throws where JSON would silently change
 * the value (a Date, a Map, NaN), because the receiver would then see something the sender did not.
 */
export function copyPayload(value: unknown): { payload: Json; json: string; size: number } {
  const payload = copy(value, ['payload']);
  const json = JSON.stringify(payload);
  const size = NON_ASCII.test(json) ? new TextEncoder().encode(json).length : json.length;
  if (size > MAX_PAYLOAD_BYTES) {
    throw new TabpostError(
      'payload-too-large',
      `The payload is ${size} bytes, over the limit of ${MAX_PAYLOAD_BYTES}. Send it as a file.`,
    );
  }
  return { payload, json, size };
}

type Path = (string | number)[];

function copy(value: unknown, path: Path): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) {
    return value as Json;
  }
  if (path.length > MAX_PAYLOAD_DEPTH) refuse(path, `is circular, or nested over ${MAX_PAYLOAD_DEPTH} deep`);
  if (Array.isArray(value)) return Array.from(value, (child, index) => copyChild(child, index, path));
  const tag = Object.prototype.toString.call(value);
  if (tag !== '[object Object]')
    refuse(path, `is not JSON: ${typeof value === 'number' ? value : tag.slice(8, -1)}`);

  // The spread makes every key an own property, so one named `__proto__` stays data.
  const object: Record<string, unknown> = { ...(value as object) };
  for (const key of Object.keys(object)) {
    if (object[key] === undefined) delete object[key];
    else object[key] = copyChild(object[key], key, path);
  }
  return object as JsonObject;
}

function copyChild(child: unknown, key: string | number, path: Path): Json {
  path.push(key);
  const copied = copy(child, path);
  path.pop();
  return copied;
}

function refuse(path: Path, problem: string): never {
  throw new TabpostError('invalid-payload', `${path.join('.')} ${problem}.`);
}
