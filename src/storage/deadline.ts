import { TabpostError } from '../protocol/errors.ts';

const COMMIT_DEADLINE_MS = 30_000;
/** The slowest disk that a large file is given time for. */
const BLOB_BYTES_PER_MS = 1000;

/** Calls `miss` when a transaction that writes `files` has had its time. Returns the timer. */
export function commitDeadline(files: Blob[], miss: (error: TabpostError) => void) {
  return setTimeout(
    () => miss(new TabpostError('storage-blocked', 'IndexedDB stopped answering.')),
    files.reduce((ms, { size }) => ms + size / BLOB_BYTES_PER_MS, COMMIT_DEADLINE_MS),
  );
}
