/** As much of S3 as `@tus/s3-store` uses, in memory and on loopback. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { S3Store } from '@tus/s3-store';
import { onTestFinished } from 'vitest';

export async function startS3() {
  const objects = new Map<string, { bytes: Buffer; headers: object }>();
  /** The parts of each multipart upload that is still open, by its key. */
  const uploads = new Map<string, Buffer[]>();
  const s3 = { objects, requests: [], failsToComplete: 0, store: undefined };

  const xml = (name, content = '', status = 200) => ({ status, body: `<${name}>${content}</${name}>` });
  const error = (status, code) => xml('Error', `<Code>${code}</Code>`, status);

  function multipart(method, key, query, bytes) {
    const parts = uploads.get(key);
    if (!parts) return error(404, 'NoSuchUpload');
    if (method === 'PUT') parts[query.get('partNumber') - 1] = bytes;
    if (method === 'GET') {
      const listed = parts.map(
        ({ length }, n) =>
          `<Part><PartNumber>${n + 1}</PartNumber><ETag>e</ETag><Size>${length}</Size></Part>`,
      );
      return xml('ListPartsResult', listed.join(''));
    }
    if (method === 'POST' && s3.failsToComplete-- > 0) return error(500, 'InternalError');
    if (method === 'POST') objects.set(key, { bytes: Buffer.concat(parts), headers: {} });
    if (method !== 'PUT') uploads.delete(key);
    return method === 'POST' ? xml('CompleteMultipartUploadResult') : { status: 200, headers: { etag: 'e' } };
  }

  function answer({ method, url, headers }, bytes) {
    const { pathname, searchParams: query } = new URL(url, 'http://s3');
    const key = pathname.split('/')[2];
    if (query.has('uploadId')) return multipart(method, key, query, bytes);
    if (query.has('uploads')) {
      uploads.set(key, []);
      return xml('InitiateMultipartUploadResult', `<Key>${key}</Key><UploadId>${key}</UploadId>`);
    }
    if (query.has('delete')) {
      for (const [, name] of String(bytes).matchAll(/<Key>(.*?)<\/Key>/g)) objects.delete(name);
      return xml('DeleteResult');
    }
    const metadata = Object.entries(headers).filter(([name]) => name.startsWith('x-amz-meta-'));
    if (method === 'PUT') objects.set(key, { bytes, headers: Object.fromEntries(metadata) });
    if (method === 'DELETE') objects.delete(key);
    if (method === 'PUT' || method === 'DELETE') return { status: 200 };
    const object = objects.get(key);
    if (!object) return error(404, 'NoSuchKey');
    const [start = 0, end = Infinity] = headers.range?.match(/\d+/g).map(Number) ?? [];
    const body = object.bytes.subarray(start, end + 1);
    return { status: 200, headers: { ...object.headers, 'content-length': body.length }, body };
  }

  const http = createServer(async (request, response) => {
    s3.requests.push(request);
    const { status, headers, body } = answer(request, await buffer(request));
    response.writeHead(status, headers).end(body);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  s3.store = new S3Store({
    s3ClientConfig: {
      bucket: 'files',
      endpoint: `http://127.0.0.1:${http.address().port}`,
      forcePathStyle: true,
      region: 'here',
      credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
      // Every setting that the client would otherwise look up is given, so it asks nothing of the machine or the network.
      defaultsMode: 'standard',
      maxAttempts: 1,
      requestChecksumCalculation: 'WHEN_REQUIRED',
    },
  });
  return s3;
}
