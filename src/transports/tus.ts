/** Resumable uploads over tus. The worker does the retrying, so each call here is one try. */

import type { Upload } from './transport.ts';
import { ChunkSizes } from './tus/chunk-sizes.ts';
import { UploadError } from './tus/refusals.ts';
import { idOf, type Transfer, transfer } from './tus/transfer.ts';

const STALL_MS = 30_000;

export interface TusOptions {
  /** Where uploads are created: absolute, or relative to the worker's script. */
  url: string;
  /** The most that one request carries. Defaults to 8 MiB. It shrinks to fit a proxy's body limit. */
  chunkBytes?: number;
  /** A request that moves no byte for this long is given up, and the upload resumes. Defaults to 30 s. */
  stallMs?: number;
  /** Sends cookies when `url` is on another origin. */
  withCredentials?: boolean;
}

/** For `startWorker({ upload })`. A file's `media` is the last segment of its tus URL. */
export function tusUpload({
  url,
  chunkBytes,
  stallMs = STALL_MS,
  withCredentials = false,
}: TusOptions): Upload {
  const sizes = new ChunkSizes(chunkBytes);
  return async (file, context) => {
    const job: Transfer = {
      endpoint: new URL(url, location.href).href,
      url: typeof context.resume === 'string' ? context.resume : undefined,
      token: await context.token(),
      chunkBytes: sizes.first,
      stallMs,
      withCredentials,
    };
    let isTokenFresh = false;
    for (;;) {
      try {
        const finished = await transfer(file, job, context);
        sizes.finished(job.chunkBytes);
        return idOf(finished);
      } catch (error) {
        if (!(error instanceof UploadError)) throw error;
        const smaller = error.kind === 'too-large' && sizes.below(Math.min(job.chunkBytes, file.size));
        if (smaller) {
          job.chunkBytes = smaller;
        } else if (error.kind === 'unauthorized' && !isTokenFresh && !error.waitMs) {
          isTokenFresh = true;
          job.token = await context.token(true);
        } else {
          if (error.kind === 'cut') sizes.cut();
          throw error;
        }
      }
    }
  };
}
