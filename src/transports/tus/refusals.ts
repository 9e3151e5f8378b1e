/** What a tus server's or a proxy's answer means for an upload. No I/O happens here. */
import type { HttpRequest, HttpResponse } from 'tus-js-client';
import { type Failure, TabpostError } from '../../protocol/errors.ts';
import { retryAfterMs } from '../http/retry-after.ts';

const TEMPORARY_STATUSES = [408, 409, 423, 425, 429];

/** `too-large` and `cut` are about one chunk. */
type Kind = 'final' | 'too-large' | 'unauthorized' | 'cut' | 'temporary';

export class UploadError extends TabpostError {
  readonly kind: Kind;
  readonly temporary: boolean;
  readonly waitMs: number | undefined;

  constructor({ code, message }: Failure, kind: Kind, waitMs?: number) {
    super(code, message);
    this.kind = kind;
    this.temporary = kind !== 'final' && kind !== 'too-large';
    this.waitMs = waitMs;
  }
}

export function interruption(message: string, kind: Kind = 'temporary'): UploadError {
  return new UploadError({ code: 'upload-interrupted', message }, kind);
}

export function isTemporary(status: number): boolean {
  return status >= 500 || TEMPORARY_STATUSES.includes(status);
}

/** Without the query, which may hold a signature. */
export function addressOf(request: HttpRequest): string {
  return request.getURL().replace(/\?.*/, '');
}

/** `isNew` says that the upload was created a moment ago, and has taken no bytes yet. */
export function refusal(
  request: HttpRequest,
  response: HttpResponse,
  isNew: boolean,
): UploadError | undefined {
  const status = response.getStatus();
  const method = request.getMethod();
  if (status < 400) return undefined;
  const own = failureIn(response);
  const message = `The server refused the upload with status ${status}, at ${addressOf(request)}.`;
  const refusalOf = (kind: Kind) =>
    new UploadError(
      own ?? { code: 'upload-failed', message },
      kind,
      retryAfterMs({ get: (name) => response.getHeader(name) }),
    );

  if (status === 401) return refusalOf('unauthorized');
  if (isTemporary(status)) return refusalOf('temporary');
  // The upload is gone, and tus makes a new one. Left to itself it would after a 401 or a 503 too.
  if (method === 'HEAD') return undefined;
  if (method !== 'PATCH') return refusalOf('final');
  if (status === 413 && !own) return refusalOf('too-large');
  // The next try finds an expired upload gone. A new one can't have expired, so its address is wrong.
  return refusalOf((status === 404 || status === 410) && !isNew ? 'temporary' : 'final');
}

function failureIn(response: HttpResponse): Failure | undefined {
  try {
    const { code, message } = JSON.parse(response.getBody());
    return typeof code === 'string' && typeof message === 'string' ? { code, message } : undefined;
  } catch {
    return undefined;
  }
}
