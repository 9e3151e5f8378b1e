import type { Json } from '../../../protocol/json.ts';
import type { Upload, UploadContext } from '../../../transports/transport.ts';
import type { Leases } from './leases.ts';
import { OFFLINE } from './link.ts';

/** Latency slows an upload as a fixed window would: this much gets through in each round trip. */
const WINDOW_BYTES = 512 * 1024;
/** The window grows for large files, so that none takes more round trips than this. */
const MAX_ROUND_TRIPS = 20;
const TICK_MS = 50;

/**
 * Runs an upload under the faults. The bytes travel at full speed; it is the progress and the result that
 * latency holds back. `cut` is aborted when the simulated network goes away.
 */
export function faultyUpload(
  upload: Upload,
  file: Blob,
  context: UploadContext,
  leases: Leases,
  cut: AbortSignal,
): Promise<Json> {
  const signal = AbortSignal.any([context.signal, cut]);
  const windowBytes = Math.max(WINDOW_BYTES, file.size / MAX_ROUND_TRIPS);
  let uploaded = 0;
  let allowed = leases.faults.latencyMs > 0 ? 0 : Infinity;
  let result: { media: Json } | undefined;
  let timer: ReturnType<typeof setInterval> | undefined;
  let interrupt = () => {};

  return new Promise<Json>((resolve, reject) => {
    // A TypeError is how an upload says that the network failed, and is tried again.
    interrupt = () => reject(cut.aborted ? new TypeError(OFFLINE.message) : signal.reason);
    if (signal.aborted) return interrupt();
    signal.addEventListener('abort', interrupt);

    const report = () => {
      if (signal.aborted) return;
      context.progress(Math.floor(Math.min(uploaded, allowed)));
      if (result && allowed >= file.size + windowBytes) resolve(result.media);
    };
    const tick = () => {
      allowed += (windowBytes * TICK_MS) / leases.faults.latencyMs;
      report();
    };
    if (allowed < Infinity) timer = setInterval(tick, TICK_MS);
    const progress = (bytes: number) => {
      uploaded = bytes;
      report();
    };
    upload(file, { ...context, signal, progress }).then((media) => {
      result = { media };
      progress(file.size);
    }, reject);
  }).finally(() => {
    clearInterval(timer);
    signal.removeEventListener('abort', interrupt);
  });
}
