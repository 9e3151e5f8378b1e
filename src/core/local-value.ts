import type { Json } from '../protocol/json.ts';

/** What tabs share and the server never sees. Of two writes to a key, the one with the later `at` holds. */
export interface LocalValue {
  readonly key: string;
  readonly at: number;
  /** Absent in a write that removes the key. */
  readonly value?: Json;
  readonly blob?: Blob;
}
