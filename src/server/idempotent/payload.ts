import { createHash } from 'node:crypto';
import { isAnyArrayBuffer } from 'node:util/types';
import { TabpostError } from '../../protocol/errors.ts';

/** The bytes of a buffer or of a view on one. */
export function bytesOf(value: unknown): Buffer | undefined {
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  return isAnyArrayBuffer(value) ? Buffer.from(value) : undefined;
}

/**
 * What tells one payload from another. It is the payload's JSON, except that JSON would make `{}` of the bodies that
 * requests have: buffers, blobs, forms and the like.
 */
export function contentOf(payload: unknown): string | Uint8Array | Promise<string> {
  const bytes = bytesOf(payload);
  if (bytes) return bytes;
  const blobs: Blob[] = [];
  const json = JSON.stringify(payload ?? null, (_key, value: unknown) => {
    if (!(value instanceof Blob)) return toPlain(value);
    blobs.push(value);
    return { blob: value.type, name: 'name' in value ? value.name : undefined };
  });
  return blobs.length === 0 ? json : Promise.all(blobs.map(digestOf)).then((digests) => json + digests);
}

function toPlain(value: unknown): unknown {
  if (typeof value === 'bigint') return { bigint: String(value) };
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if (isAnyArrayBuffer(value) || value instanceof DataView)
    return { bytes: bytesOf(value)?.toString('base64') };
  if (ArrayBuffer.isView(value)) return value;
  if (Symbol.iterator in value) return { entries: [...(value as Iterable<unknown>)] };
  if (Symbol.asyncIterator in value || value instanceof Promise || 'bodyUsed' in value)
    throw new TabpostError('invalid-payload', "payload must be the request's body once it has been read.");
  return value;
}

async function digestOf(blob: Blob): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of blob.stream() as unknown as AsyncIterable<Uint8Array>) hash.update(chunk);
  return hash.digest('base64url');
}
