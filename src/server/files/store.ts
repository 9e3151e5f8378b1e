/** What tus's stores leave undone: flushing, reading a range, and removing a finished file from S3. */
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Readable } from 'node:stream';
import type { Upload } from '@tus/server';
import type { Store } from './types.ts';

/** Both ends count. */
export interface ByteRange {
  start: number;
  end: number;
}

/** The members of `@tus/s3-store` that it keeps for subclasses. */
interface Bucket {
  bucket: string;
  cache: { delete(id: string): unknown };
  client: {
    getObject(input: { Bucket: string; Key: string; Range: string }): Promise<{ Body: Readable }>;
    deleteObject(input: { Bucket: string; Key: string }): Promise<unknown>;
  };
}

function isBucket(store: object): store is Bucket {
  return 'bucket' in store && 'client' in store && 'deleteObject' in Object(store.client);
}

export function findUpload(store: Store, id: string): Promise<Upload | undefined> {
  return store.getUpload(id).catch(ignoreMissing);
}

/** Returns once an upload that has all its bytes can be read, and would outlast a power cut. */
export async function makeDurable(store: Store, { id, offset, storage }: Upload): Promise<void> {
  if (storage?.type === 'file') {
    await flush(storage.path);
    // Its name and type, unless the app keeps those elsewhere.
    await flush(`${storage.path}.json`).catch((error) => error.code === 'ENOENT' || Promise.reject(error));
    // Windows cannot open a directory, and needs no flush of one.
    if (process.platform !== 'win32') await flush(dirname(storage.path), 'r');
    return;
  }
  const probe = async () => void (await store.read(id)).destroy();
  // S3 has all the parts and no file if joining them failed. A write of nothing tries that again.
  await probe().catch(() => store.write(Readable.from([]), id, offset).then(probe));
}

export async function readFile(store: Store, { id, storage }: Upload, range?: ByteRange): Promise<Readable> {
  if (!range) return store.read(id);
  if (storage?.type === 'file') return createReadStream(storage.path, range);
  if (!isBucket(store)) return Readable.from(slice(await store.read(id), range));
  const request = { Bucket: store.bucket, Key: id, Range: `bytes=${range.start}-${range.end}` };
  return (await store.client.getObject(request)).Body;
}

export async function removeFile(store: Store, id: string): Promise<void> {
  await store.remove(id).catch(async (error) => {
    ignoreMissing(error);
    // The S3 store first aborts the upload, and takes a finished one for missing.
    if (!isBucket(store)) return;
    for (const Key of [id, `${id}.part`, `${id}.info`])
      await store.client.deleteObject({ Bucket: store.bucket, Key });
    await store.cache.delete(id);
  });
}

function ignoreMissing(error: { status_code?: number }): undefined {
  if (error.status_code !== 404 && error.status_code !== 410) throw error;
}

async function flush(path: string, flags = 'r+'): Promise<void> {
  const file = await open(path, flags);
  await file.sync().finally(() => file.close());
}

async function* slice(bytes: Readable, { start, end }: ByteRange): AsyncGenerator<Buffer> {
  let offset = 0;
  for await (const chunk of bytes as AsyncIterable<Buffer>) {
    if (offset + chunk.length > start) yield chunk.subarray(Math.max(0, start - offset), end + 1 - offset);
    offset += chunk.length;
    if (offset > end) return;
  }
}
