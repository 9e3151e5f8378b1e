import { Upload as TusUpload } from 'tus-js-client';
import type { UploadContext } from '../transport.ts';
import { addressOf, interruption, isTemporary, refusal } from './refusals.ts';

/** The name travels in a header. */
const MAX_NAME_LENGTH = 255;

export interface Transfer {
  endpoint: string;
  /** Of the upload. `transfer` sets it when it creates one. */
  url: string | undefined;
  token: string | undefined;
  chunkBytes: number;
  /** The whole file goes with the request that creates its upload. */
  inOneRequest: boolean;
  stallMs: number;
  withCredentials: boolean;
}

export function idOf(url: string): string {
  return new URL(url).pathname.split('/').findLast(Boolean) as string;
}

/** Resolves to the finished upload's URL. The browser streams each slice of the blob, so script holds no bytes. */
export function transfer(file: Blob, job: Transfer, context: UploadContext): Promise<string> {
  const { signal } = context;
  signal.throwIfAborted();
  const headers = {
    'Tabpost-Account': encodeURIComponent(context.account),
    ...(job.token && { Authorization: `Bearer ${job.token}` }),
  };
  return new Promise((resolve, reject) => {
    const ended = new AbortController();
    let stall: ReturnType<typeof setTimeout> | undefined;
    /** The address of an upload that this transfer has made, until that takes its first chunk. */
    let created: string | undefined;
    const end = (error?: unknown) => {
      ended.abort();
      clearTimeout(stall);
      if (!error) return resolve(upload.url as string);
      void upload.abort();
      reject(error);
    };
    const expectProgress = () => {
      clearTimeout(stall);
      if (ended.signal.aborted) return;
      stall = setTimeout(() => end(interruption('The upload has stalled.')), job.stallMs);
    };

    const upload: TusUpload = new TusUpload(file, {
      endpoint: job.endpoint,
      uploadUrl: job.url,
      chunkSize: job.chunkBytes,
      uploadDataDuringCreation: job.inOneRequest,
      retryDelays: null,
      storeFingerprintForResuming: false,
      metadata: {
        filename: context.name.slice(0, MAX_NAME_LENGTH),
        filetype: file.type || 'application/octet-stream',
      },
      headers,
      onBeforeRequest(request) {
        // tus can only abort a request that has been sent, and forgets an abort while it is starting.
        ended.signal.throwIfAborted();
        (request.getUnderlyingObject() as XMLHttpRequest).withCredentials = job.withCredentials;
        expectProgress();
      },
      async onAfterResponse(request, response) {
        const error = refusal(request, response, created !== undefined);
        if (error) return end(error);
        const given = request.getMethod() === 'POST' && response.getHeader('Location');
        created = given
          ? await locate(new URL(given, job.endpoint).href, job, headers, ended.signal)
          : undefined;
      },
      onUploadUrlAvailable() {
        if (!created || ended.signal.aborted) return;
        job.url = upload.url = created;
        context.remember(created);
      },
      onProgress(bytesSent) {
        expectProgress();
        context.progress(bytesSent);
      },
      onSuccess: () => end(),
      // Refusals have been dealt with above, so what is left is the network or something that doesn't speak tus.
      onError(error) {
        const { originalRequest: request, originalResponse: response } =
          'originalRequest' in error ? error : {};
        if (request && response) end(interruption(`${addressOf(request)} did not answer as a tus server.`));
        else
          end(
            interruption('The upload was cut off.', request?.getMethod() === 'PATCH' ? 'cut' : 'temporary'),
          );
      },
    });
    signal.addEventListener('abort', () => end(signal.reason), { signal: ended.signal });
    upload.start();
  });
}

/**
 * A server behind a proxy that maps paths names a new upload by an address that only the proxy can use. So an
 * upload that is said to be elsewhere is first looked for under the endpoint.
 */
async function locate(
  given: string,
  { endpoint, withCredentials }: Transfer,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<string> {
  const { origin, pathname } = new URL(endpoint);
  const folder = origin + pathname.replace(/\/?$/, '/');
  if (given.startsWith(folder)) return given;
  const beside = folder + idOf(given) + new URL(given).search;
  const response = await fetch(beside, {
    method: 'HEAD',
    headers: { ...headers, 'Tus-Resumable': '1.0.0' },
    credentials: withCredentials ? 'include' : 'same-origin',
    signal,
  }).catch(() => undefined);
  // A server that can't answer just now has not said that the upload is elsewhere.
  const isBusy = response && isTemporary(response.status);
  return isBusy || response?.headers.has('Upload-Offset') ? beside : given;
}
