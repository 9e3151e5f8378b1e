import { TabpostError } from './errors.ts';
import { MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH } from './limits.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

const encoder = new TextEncoder();

/**
 * Returns a private copy of a payload and its size in bytes. Throws where JSON would silently change
 * the value (a Date, a Map, NaN), because the receiver would then see something the sender did not.
 */
export function copyPayload(value: unknown): { payload: Json; size: number } {
  const payload = copy(value, ['payload']);
  const size = encoder.encode(JSON.stringify(payload)).length;
  if (size > MAX_PAYLOAD_BYTES) {
    throw new TabpostError(
      'payload-too-large',
      `The payload is ${size} bytes, over the limit of ${MAX_PAYLOAD_BYTES}. Send it as a file.`,
    );
  }
  return { payload, size };
}

function copy(value: unknown, path: (string | number)[]): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) {
    return value as Json;
  }
  const refuse = (problem: string) => new TabpostError('invalid-payload', `${path.join('.')} ${problem}.`);
  const kind = typeof value === 'number' ? value : Object.prototype.toString.call(value).slice(8, -1);
  if (kind !== 'Object' && kind !== 'Array') throw refuse(`is not JSON: ${kind}`);
  if (path.length > MAX_PAYLOAD_DEPTH) throw refuse(`is circular, or nested over ${MAX_PAYLOAD_DEPTH} deep`);

  const copyChild = (child: unknown, key: string | number): Json => {
    path.push(key);
    const copied = copy(child, path);
    path.pop();
    return copied;
  };
  if (Array.isArray(value)) return Array.from(value, copyChild);
  // The spread makes every key an own property, so one named `__proto__` stays data.
  const object: Record<string, unknown> = { ...(value as object) };
  for (const key of Object.keys(object)) {
    if (object[key] === undefined) delete object[key];
    else object[key] = copyChild(object[key], key);
  }
  return object as JsonObject;
}
