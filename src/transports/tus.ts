/** Resumable uploads over tus. The worker does the retrying, so each call here is one try. */

import type { Upload } from './transport.ts';
import { ChunkSizes } from './tus/chunk-sizes.ts';
import { UploadError } from './tus/refusals.ts';
import { idOf, type Transfer, transfer } from './tus/transfer.ts';

const STALL_MS = 30_000;
/** Such an upload can't resume, so it is for files that cost little to send again. nginx takes this much by default. */
const MAX_ONE_REQUEST_BYTES = 1_000_000;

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
  /** Until a server refuses or ignores a file in the creation, as one does that lacks `creation-with-upload`. */
  let triesOneRequest = true;
  return async (file, context) => {
    const resume = typeof context.resume === 'string' ? context.resume : undefined;
    const job: Transfer = {
      endpoint: new URL(url, location.href).href,
      url: resume,
      inOneRequest: triesOneRequest && !resume && file.size <= Math.min(sizes.first, MAX_ONE_REQUEST_BYTES),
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
        if (job.inOneRequest && error.kind !== 'unauthorized' && !error.waitMs) {
          // The plain way goes on at once, and says what is wrong if it was something else.
          job.inOneRequest = false;
          if (job.url || error.code === 'upload-failed') triesOneRequest = false;
        } else if (smaller) {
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
