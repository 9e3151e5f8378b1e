/** What the popup and the host say to each other. The host leaves out whatever the present user may not see. */
import type { TextState } from './store.ts';

export const POPUP_PORT = 'tabpost-popup';

/** An entry's states, and those of a text that has none. */
export type ItemState = TextState | 'sending' | 'waiting' | 'failed' | 'unknown';

export interface Item {
  /** The entry's key, or the kept text's id. */
  id: string;
  text: string;
  /** The other fields that went with it, such as a name or a subject. */
  details: { label: string; text: string }[];
  at: number;
  state: ItemState;
  note?: string;
}

export interface Counts {
  waiting: number;
  needsUser: boolean;
  delivered: number;
}

export interface SiteReport {
  entries: Item[];
  news: Item[];
  /** The newest that match the search. */
  recent: Item[];
  hasMore: boolean;
  /** Of the present user, whatever the search. */
  keptCount: number;
  /** What is hidden: from a sign-in that may have been the same person's, and from one that was not. */
  earlier: { entries: number; texts: number };
  others: number;
  /** Why the latest send was not protected, if it wasn't. */
  gap?: 'escaped' | 'steps';
  /** By id: the text that each proposal was learned from. */
  previews: Record<string, string>;
  /** Frames from other origins that the user has gone into. */
  embeds: string[];
}

export interface Report {
  site?: SiteReport;
  elsewhere: (Counts & { origin: string })[];
}

export type Command =
  | { t: 'retry' | 'discard' | 'arrived' | 'erase'; id: string }
  | { t: 'seen'; ids: string[] }
  | { t: 'put'; id: string; tabId?: number }
  | { t: 'claim'; toSend: boolean }
  | { t: 'erase-all' | 'stop' };

export interface Watch {
  origin?: string;
  search: string;
  limit: number;
}

export type FromPopup =
  ({ t: 'watch' } & Watch) | { t: 'command'; n: number; origin: string; command: Command };
export type ToPopup = { t: 'report'; report: Report } | { t: 'done'; n: number; problem?: string };
