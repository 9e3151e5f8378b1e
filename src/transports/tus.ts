/** Resumable uploads over tus. The worker does the retrying, so each call here is one try. */
import { type HttpRequest, type HttpResponse, Upload as TusUpload } from 'tus-js-client';
import { type Failure, TabpostError } from '../protocol/errors.ts';
import type { Upload, UploadContext } from './transport.ts';

/** Above S3's smallest part, and below the body limit of most proxies. */
const CHUNK_BYTES = 8 * 1024 * 1024;
const STALL_MS = 30_000;
/** The name travels in a header. */
const MAX_NAME_LENGTH = 255;
const TEMPORARY_STATUSES = [401, 408, 409, 423, 425, 429];

export interface TusOptions {
  /** Where uploads are created: absolute, or relative to the worker's script. */
  url: string;
  /** The most that one request carries. Defaults to 8 MiB. */
  chunkBytes?: number;
  /** A request that moves no byte for this long is given up, and the upload resumes. Defaults to 30 s. */
  stallMs?: number;
  /** Sends cookies when `url` is on another origin. */
  withCredentials?: boolean;
}

class UploadError extends TabpostError {
  readonly temporary: boolean;
  readonly status: number | undefined;

  constructor({ code, message }: Failure, temporary: boolean, status?: number) {
    super(code, message);
    this.temporary = temporary;
    this.status = status;
  }
}

/** For `startWorker({ upload })`. A file's `media` is the last segment of its tus URL. */
export function tusUpload(options: TusOptions): Upload {
  return async (file, context) => {
    const progress = { url: typeof context.resume === 'string' ? context.resume : undefined };
    const attempt = async (refresh: boolean) =>
      transfer(file, await context.token(refresh), progress, context, options);
    const url = await attempt(false).catch((error) =>
      error instanceof UploadError && error.status === 401 ? attempt(true) : Promise.reject(error),
    );
    return new URL(url).pathname.split('/').findLast(Boolean) as string;
  };
}

/** Resolves to the finished upload's URL. The browser streams each slice of the blob, so script holds no bytes. */
function transfer(
  file: Blob,
  token: string | undefined,
  progress: { url: string | undefined },
  context: UploadContext,
  { url, chunkBytes = CHUNK_BYTES, stallMs = STALL_MS, withCredentials = false }: TusOptions,
): Promise<string> {
  const { signal } = context;
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    let stall: ReturnType<typeof setTimeout> | undefined;
    let ended = false;
    const end = (error?: unknown) => {
      ended = true;
      clearTimeout(stall);
      signal.removeEventListener('abort', abort);
      if (!error) return resolve(upload.url as string);
      void upload.abort();
      reject(error);
    };
    const abort = () => end(signal.reason);
    const expectProgress = () => {
      clearTimeout(stall);
      if (!ended) stall = setTimeout(() => end(unreachable('The upload has stalled.')), stallMs);
    };

    const upload: TusUpload = new TusUpload(file, {
      endpoint: new URL(url, location.href).href,
      uploadUrl: progress.url,
      chunkSize: chunkBytes,
      retryDelays: null,
      storeFingerprintForResuming: false,
      metadata: {
        filename: context.name.slice(0, MAX_NAME_LENGTH),
        filetype: file.type || 'application/octet-stream',
      },
      headers: {
        'Tabpost-Account': encodeURIComponent(context.account),
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      onBeforeRequest(request) {
        // tus can only abort a request that has been sent, and forgets an abort while it is starting.
        if (ended) throw new Error('The upload has ended.');
        (request.getUnderlyingObject() as XMLHttpRequest).withCredentials = withCredentials;
        expectProgress();
      },
      onAfterResponse(request, response) {
        const error = refusal(request, response);
        if (error) end(error);
      },
      onUploadUrlAvailable() {
        if (!upload.url || upload.url === progress.url) return;
        progress.url = upload.url;
        context.remember(upload.url);
      },
      onProgress(bytesSent) {
        expectProgress();
        context.progress(bytesSent);
      },
      onSuccess: () => end(),
      // Refusals have been dealt with above, so what is left is the network or something that doesn't speak tus.
      onError(error) {
        const answered = 'originalResponse' in error && error.originalResponse;
        end(unreachable(answered ? `${url} did not answer as a tus server.` : 'The upload was cut off.'));
      },
    });
    signal.addEventListener('abort', abort);
    upload.start();
  });
}

function unreachable(message: string): UploadError {
  return new UploadError({ code: 'upload-interrupted', message }, true);
}

/** Left to itself, tus starts over after any failed HEAD, even a 401 or a 503. */
function refusal(request: HttpRequest, response: HttpResponse): UploadError | undefined {
  const status = response.getStatus();
  const method = request.getMethod();
  const temporary = status >= 500 || TEMPORARY_STATUSES.includes(status);
  if (status < 400 || (method === 'HEAD' && !temporary)) return undefined;
  // The next try finds the upload gone, and makes a new one.
  const expired = method === 'PATCH' && (status === 404 || status === 410);
  const failure = { code: 'upload-failed', message: `The server refused the upload with status ${status}.` };
  return new UploadError(failureIn(response) ?? failure, temporary || expired, status);
}

function failureIn(response: HttpResponse): Failure | undefined {
  try {
    const { code, message } = JSON.parse(response.getBody());
    return typeof code === 'string' && typeof message === 'string' ? { code, message } : undefined;
  } catch {
    return undefined;
  }
}
