/** Each frame is compressed by itself, so a socket keeps no state for it. A client's frames, with its token, never are. */
import { promisify } from 'node:util';
import { deflate, deflateSync } from 'node:zlib';

const MIN_LENGTH = 1024;
/** Up to here it takes under a millisecond, which is less than the way through the thread pool may. */
const MAX_SYNC_LENGTH = 32 * 1024;
const SAMPLE_LENGTH = 8 * 1024;
/** Text that shrinks less than this takes longer to compress than a fast link takes to carry it. */
const MIN_GAIN_ON_FAST_LINK = 3;

const deflateAsync = promisify(deflate);

/** Returns the text itself where compressing would not pay. */
export async function compress(text: string, isFastLink: boolean): Promise<string | Buffer> {
  if (text.length < MIN_LENGTH) return text;
  if (text.length <= MAX_SYNC_LENGTH) return deflateSync(text);
  const isDense = () =>
    deflateSync(text.slice(0, SAMPLE_LENGTH)).length * MIN_GAIN_ON_FAST_LINK > SAMPLE_LENGTH;
  return isFastLink && isDense() ? text : deflateAsync(text, { chunkSize: 128 * 1024 });
}

/** For a frame that nothing may overtake. */
export function compressAtOnce(text: string): string | Buffer {
  return text.length < MIN_LENGTH ? text : deflateSync(text, { level: 1 });
}
