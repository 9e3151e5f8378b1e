/** What a tab and the owner say to each other. The tab imports only these types. */
import type { Draft, Entry, Settlement } from '../core/entry.ts';
import type { FeedItem, FeedPosition } from '../core/feed.ts';
import type { LocalValue } from '../core/local-value.ts';
import type { CatchUp } from '../core/streams.ts';
import type { Patch } from '../core/view-load.ts';
import type { RecordStatus } from '../core/view-record.ts';
import type { Failure } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';

export interface Status {
  /** `unauthorized`: the server refused the credentials. `closed`: after `close()` or `signOut()`. */
  connection: 'connecting' | 'online' | 'offline' | 'unauthorized' | 'closed';
  /** Why the connection, the worker or storage is down. */
  error?: Failure;
  /** How many entries are unconfirmed, from all tabs. */
  waiting: number;
  /** How many of them are `failed` or `unknown`, and so wait for the user. Absent while there are none. */
  stopped?: number;
  /** The size of the outbox's payloads. */
  bytes: number;
  /** Present while missed updates arrive in slices. */
  catchUp?: CatchUp;
  /** A difference keeps failing or bringing nothing. It is asked for again, with backoff. */
  stalled: boolean;
  /** Present once a page that was loaded later has brought another build. A reload gets it. */
  outdated?: true;
}

export type CommandBody =
  /**
   * `error` marks a send that its tab had already shown as failed, and `isRetry` one that the user has retried since.
   * `staged` is what the call `stage` gave.
   */
  | { t: 'send'; draft: Draft; blobs?: Blob[]; staged?: string[]; error?: Failure; isRetry?: boolean }
  | { t: 'set'; local: LocalValue; staged?: string[] }
  | { t: 'retry' | 'cancel' | 'discard'; randomId: string }
  /** The tab heard the confirmation from an owner that died before storing it. */
  | { t: 'confirm'; randomId: string; result: Json | undefined };

/** A change to the outbox or to a local value. A tab numbers its commands, and offers each until it is saved. */
export type Command = CommandBody & { n: number };

export interface ViewAddress {
  view: string;
  version: number;
  key: string;
}

/** A change to a record that a tab can't work out from the updates. */
export interface ViewNews extends Omit<ViewAddress, 'version'> {
  status: RecordStatus;
  /** Why it can't be opened, or why its last fill failed. */
  error?: Failure;
  revision?: string;
  /** See `ViewRecord.arrived`. */
  arrived?: string[];
  /** The whole state, as JSON. */
  state?: string;
  patch?: Patch;
  hasMore?: boolean;
  /** A newer state, as JSON, to show while a long catch-up lasts. */
  preview?: string;
}

/** Requests that are safe to repeat. Each answer is true as of its place among the feed messages. */
export interface Calls {
  load(
    address: ViewAddress,
    params: Json | undefined,
    revision: string | undefined,
    isNext?: boolean,
  ): undefined;
  replay(after: FeedPosition): FeedItem[] | undefined;
  file(randomId: string, index: number): Blob | undefined;
  /** Writes large files ahead of their command, while other commands go on. */
  stage(blobs: Blob[]): string[];
  query(name: string, params: Json): Json;
  plugin(name: string, request: unknown): unknown;
  /** Answered once the tab's earlier commands are saved. */
  flush(): undefined;
  signOut(discard: boolean): undefined;
}

/**
 * `stamp` is the last id that the tab had used, so it is below that of any later hello. A tab that `hasStashed` may have
 * missed the end of its sends, even if it has no position yet.
 */
export type TabMessage = { stamp?: number } & (
  | { t: 'hello'; id: number; version: number; position?: FeedPosition; hasStashed?: boolean }
  /** `tab` is another tab's when the stash with the key `stash` is handed over. A string is the commands' JSON. */
  | { t: 'commands'; tab: string; commands: Command[] | string; stash?: string }
  | { t: 'call'; id: number; name: keyof Calls; args: unknown[] }
  /** With `known`, the tab has followed the record so far. */
  | { t: 'open'; address: ViewAddress; known?: { revision?: string } }
  | { t: 'close'; address: ViewAddress }
  | { t: 'token'; token: string | undefined; error?: Failure }
  | { t: 'signal'; data: Json }
  /** The network is back, or the tab was focused. */
  | { t: 'nudge' }
  | { t: 'ping' }
);

export type OwnerMessage =
  /** The sender is now the owner. With `again`, the tab has missed messages and must say hello anew. */
  | { t: 'owner'; again?: boolean; deploy?: Deploy }
  /** An owner could not start, or lost its storage. */
  | { t: 'ownerFailed'; error: Failure }
  /** When the feed no longer reaches back to the tab's position, `settled` comes in place of `missed`. */
  | {
      t: 'welcome';
      id: number;
      position: FeedPosition;
      missed?: FeedItem[];
      settled?: Settlement[];
      entries: Entry[];
      local: LocalValue[];
    }
  | { t: 'outdated' }
  /** The stash holds something other than commands. None of it was applied. */
  | { t: 'unreadableStash'; stash: string }
  /** For the page's `onError`. */
  | { t: 'problem'; error: Failure }
  /** `news` are as of the end of these items. */
  | { t: 'feed'; json: string; news?: ViewNews[] }
  | { t: 'views'; news: ViewNews[] }
  | { t: 'entries'; entries: Entry[] }
  /** In place of `entries`, for those that were saved just as the tab drafted them. */
  | { t: 'added'; added: [randomId: string, order: number, createdAt: number, attempts: number][] }
  | { t: 'sent'; sent: [randomId: string, result: Json | undefined][] }
  | { t: 'local'; values: LocalValue[] }
  | { t: 'saved'; tab: string; n: number }
  | { t: 'answer'; id: number; value?: unknown; error?: Failure }
  | { t: 'status'; status: Status }
  | { t: 'token'; refresh: boolean }
  | { t: 'signal'; data: Json }
  | { t: 'signedOut'; discard: boolean }
  | { t: 'pong' };

/** Of two builds, the one whose page was loaded last is in charge. That is right for a rollback too. */
export interface Deploy {
  build: string;
  /** When the newest page that uses it began to load. */
  startedAt: number;
}

export interface PageInfo {
  /** Of the tab protocol. */
  version: number;
  startedAt: number;
}

export interface WorkerInfo {
  instance: string;
  build: string;
  /** The script's URL, if that may serve another build by now. */
  recheck?: string;
}

/** What a worker exposes through Comlink. A tab speaks only to its own worker, which relays if need be. */
export interface WorkerApi {
  describe(page: PageInfo): Promise<WorkerInfo>;
  /** `lease` lives for as long as the tab uses this port. Returns the instance id, as pages of any version expect. */
  attach(account: string, tab: string, lease: string, page?: PageInfo): Promise<string>;
  post(owner: string, messages: TabMessage[]): void;
  /** `owner` has missed its deadline: take the lock from it. */
  steal(owner: string): void;
  /** Ends the worker, so that its tabs start a new one. */
  retire(): void;
}

/** What a tab exposes on the same port. */
export interface TabApi {
  deliver(owner: string, messages: OwnerMessage[]): void;
}
