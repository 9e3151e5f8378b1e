/** Files over tus. files/ledger.ts has the life of an upload. */
import type { SentFile } from '../protocol/wire.ts';
import { Ledger, MIGRATIONS } from './files/ledger.ts';
import { FileServer } from './files/server.ts';
import type { FileOptions, ServeOptions } from './files/types.ts';
import type { Module, SendContext } from './handlers.ts';

const GIB = 1024 ** 3;
const DAY_MS = 86_400_000;

export type { FileOptions, FileServer, ServeOptions };

export interface FileModule extends Module {
  /** Claims the sender's own finished upload, in the send's transaction. Fits `createChatModule`'s `checkFile`. */
  checkFile(file: SentFile, context: SendContext): Promise<boolean>;
  serve(options: ServeOptions): FileServer;
}

export function createFileModule(options: FileOptions): FileModule {
  const maxFileBytes = options.maxFileBytes ?? GIB;
  const maxAccountBytes = options.maxAccountBytes ?? Math.max(20 * GIB, 2 * maxFileBytes);
  const settings = {
    datastore: options.datastore,
    maxFileBytes,
    maxAccountBytes,
    maxUnclaimedBytes: options.maxUnclaimedBytes ?? 10 * maxAccountBytes,
    expiresAfterMs: options.expiresAfterMs ?? DAY_MS,
  };
  const ledger = new Ledger(settings);
  return {
    name: 'tabpost-files',
    migrations: MIGRATIONS,
    checkFile: (file, { sql, account }) => ledger.claim(sql, account, file),
    onReleaseFile: ({ sql }, media) => ledger.release(sql, media),
    serve: (serveOptions) => new FileServer({ ...serveOptions, ...settings }, ledger),
  };
}
