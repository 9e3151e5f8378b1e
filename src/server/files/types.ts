import type { Readable } from 'node:stream';
import type { DataStore, Locker } from '@tus/server';
import type { Awaitable } from '../handlers.ts';
import type { Sql } from '../sql/database.ts';
import type { SyncServer } from '../sync-server.ts';
import type { ServerOptions } from '../types.ts';

export type Store = DataStore & { read(id: string): Awaitable<Readable> };

export interface FileOptions {
  /** Any tus store that can read its files back, such as `@tus/file-store` or `@tus/s3-store`. */
  datastore: Store;
  /** Defaults to 1 GiB. */
  maxFileBytes?: number;
  /** Of all the files that one account has uploaded and that are still kept. Defaults to 20 GiB. */
  maxAccountBytes?: number;
  /** Of all accounts' uploads that no send has claimed. Defaults to ten times `maxAccountBytes`. */
  maxUnclaimedBytes?: number;
  /** How long a file without a claim is kept, after its last request or claim. Defaults to 24 hours. */
  expiresAfterMs?: number;
}

export interface ServeOptions extends Pick<ServerOptions, 'authenticate' | 'log'> {
  sync: Pick<SyncServer, 'read'> & {
    transaction<T>(
      work: (tx: { sql: Sql }) => Awaitable<T>,
      options: { locks: string[]; account?: string },
    ): Promise<T>;
  };
  /** Asked before each download. `chat.canReadMedia` fits. */
  canRead(sql: Sql, account: string, media: string): Awaitable<boolean>;
  /** Defaults to `/files`. */
  path?: string;
  /** Origins that may upload and download besides the server's own. */
  origins?: string[];
  /** For several processes that may get requests for the same upload. */
  locker?: Locker;
}
