/**
 * The feed is everything that the owner has stored, from all streams, in one local order. A tab follows it
 * with a single position, so it can rejoin after any break with no hole and no repeat.
 */
import type { Json } from '../protocol/json.ts';
import type { Update } from '../protocol/wire.ts';
import type { Settlement } from './entry.ts';

export interface Reset {
  stream: string;
  /** `first`: the stream is new to this device. `tooLong`: its history was lost. `gone`: access has ended. */
  reset: 'first' | 'tooLong' | 'gone';
  snapshot: Json[];
  /** The snapshot may leave out what a view's `load` fetches. */
  brief?: boolean;
}

export type FeedItem = Update | Reset | Settlement;

export interface FeedPosition {
  /** Changes when the stored feed is wiped. */
  log: string;
  /** How many items it has had. */
  at: number;
}

export const isUpdate = (item: FeedItem): item is Update => 'pts' in item;
export const isReset = (item: FeedItem): item is Reset => !isUpdate(item) && 'reset' in item;
export const isSettlement = (item: FeedItem): item is Settlement => !('stream' in item);
