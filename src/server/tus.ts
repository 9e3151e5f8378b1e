/**
 * Files over tus. An upload belongs to its account, and expires unless a send claims it:
 *
 *     uploading --> complete --> claimed (kept, and readable by whoever `canRead` allows)
 *         \____________\______-> expired (removed; a send that names it gets `media-expired`)
 */
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type DataStore, ERRORS, type Locker, Server, type Upload } from '@tus/server';
import type { Failure } from '../protocol/errors.ts';
import type { SentFile } from '../protocol/wire.ts';
import { RejectError, UNAVAILABLE } from './errors.ts';
import type { Awaitable, Module, SendContext } from './handlers.ts';
import type { Sql } from './sql/database.ts';
import type { SyncServer } from './sync-server.ts';
import type { LogEntry, ServerOptions } from './types.ts';

const HOUR_MS = 3_600_000;
const MAX_FILE_BYTES = 1024 ** 3;
const ACCOUNT_HEADER = 'tabpost-account';
const MEDIA_ID = /^[0-9a-f]{32}$/;
/** Types that no browser runs. All others, HTML, SVG and PDF among them, are only ever downloaded. */
const INLINE_TYPE = /^(image\/(png|jpeg|gif|webp|avif)|video\/(mp4|webm)|audio\/(mpeg|mp4|ogg|wav|webm))$/;

const NOT_FOUND = { code: 'not-found', message: 'This file does not exist, or is not shared with you.' };

export interface FileOptions {
  /** Any tus store that can read its files back, such as `@tus/file-store` or `@tus/s3-store`. */
  datastore: DataStore & { read(id: string): Awaitable<Readable> };
  /** Defaults to 1 GiB. */
  maxFileBytes?: number;
  /** How long after its last request an upload that no send has claimed is kept. Defaults to 24 hours. */
  expiresAfterMs?: number;
}

export interface ServeOptions extends Pick<ServerOptions, 'authenticate' | 'log'> {
  sync: SyncServer;
  /** Asked before each download. `chat.canReadMedia` fits. */
  canRead(sql: Sql, account: string, media: string): Awaitable<boolean>;
  /** Defaults to `/files`. */
  path?: string;
  /** Origins that may upload besides the server's own. */
  origins?: string[];
  /** For several processes that may get requests for the same upload. */
  locker?: Locker;
}

export interface FileModule extends Module {
  /** Claims the sender's own complete upload, in the send's transaction. Fits `createChatModule`'s `checkFile`. */
  checkFile(file: SentFile, context: SendContext): Promise<boolean>;
  serve(options: ServeOptions): FileServer;
}

export function createFileModule(options: FileOptions): FileModule {
  const settings = {
    datastore: options.datastore,
    maxFileBytes: options.maxFileBytes ?? MAX_FILE_BYTES,
    expiresAfterMs: options.expiresAfterMs ?? 24 * HOUR_MS,
  };
  return {
    name: 'tabpost-files',
    migrations: [
      // `expires_at` is NULL once the upload is claimed, and 0 while it is being removed.
      `CREATE TABLE tabpost_uploads (id TEXT PRIMARY KEY, account TEXT NOT NULL, expires_at BIGINT);
       CREATE INDEX tabpost_uploads_expiry ON tabpost_uploads (expires_at);`,
    ],
    checkFile: (file, context) => claim(settings.datastore, file, context),
    serve: (serveOptions) => new FileServer({ ...serveOptions, ...settings }),
  };
}

async function claim(datastore: DataStore, { media, size }: SentFile, { sql, account }: SendContext) {
  if (typeof media !== 'string' || !MEDIA_ID.test(media)) return false;
  const upload = await findUpload(datastore, media);
  if (upload?.size !== size || upload.offset !== size) return false;
  const claimed = await sql.run(
    `UPDATE tabpost_uploads SET expires_at = NULL
     WHERE id = ? AND account = ? AND (expires_at IS NULL OR expires_at > ?)`,
    [media, account, Date.now()],
  );
  return claimed > 0;
}

function findUpload(datastore: DataStore, id: string): Promise<Upload | undefined> {
  return datastore.getUpload(id).catch(ignoreMissing);
}

function ignoreMissing(error: { status_code?: number }): undefined {
  if (error.status_code !== 404 && error.status_code !== 410) throw error;
}

/** A response other than success, in the shape that tus's hooks throw. */
function refusal(status: number, { code, message }: Failure): { status_code: number; body: string } {
  return { status_code: status, body: JSON.stringify({ code, message }) };
}

class FileServer {
  readonly #options: ServeOptions & Required<FileOptions>;
  readonly #path: string;
  readonly #tus: Server;
  readonly #pruneTimer: NodeJS.Timeout;

  constructor(options: ServeOptions & Required<FileOptions>) {
    this.#options = options;
    this.#path = (options.path ?? '/files').replace(/\/$/, '');
    this.#tus = new Server({
      path: this.#path,
      datastore: options.datastore,
      locker: options.locker,
      maxSize: options.maxFileBytes,
      relativeLocation: true,
      disableTerminationForFinishedUploads: true,
      allowedOrigins: (origin) => options.origins?.includes(origin) ?? false,
      allowedCredentials: true,
      allowedHeaders: [ACCOUNT_HEADER],
      onIncomingRequest: (request, id) => this.#admit(request.runtime?.node?.req as IncomingMessage, id),
      onResponseError: (_request, error) => this.#describe(error),
    });
    const prune = () => this.prune().catch((error) => this.#log('Could not remove expired uploads.', error));
    this.#pruneTimer = setInterval(prune, HOUR_MS).unref();
    void prune();
  }

  /** Serves the request if it is under `path`, and returns whether it was. */
  readonly handle = (request: IncomingMessage, response: ServerResponse): boolean => {
    const [path = '', query] = request.url?.split('?') ?? [];
    if (path !== this.#path && !path.startsWith(`${this.#path}/`)) return false;
    const served =
      request.method === 'GET'
        ? this.#download(request, response, path.slice(this.#path.length + 1), new URLSearchParams(query))
        : this.#tus.handle(request, response);
    served.catch((error) => {
      if (response.headersSent) return void response.destroy();
      const { status_code: status, body } = this.#describe(error);
      response
        .writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' })
        .end(body);
    });
    return true;
  };

  /** Removes the uploads that have expired, and returns how many. It runs hourly by itself. */
  async prune(): Promise<number> {
    // Marked first, so that no send can claim an upload whose bytes are about to go.
    const expired = await this.#options.sync.transaction(({ sql }) =>
      sql.all<{ id: string }>(
        'UPDATE tabpost_uploads SET expires_at = 0 WHERE expires_at <= ? RETURNING id',
        [Date.now()],
      ),
    );
    for (const { id } of expired) await this.remove(id);
    return expired.length;
  }

  /** Removes a file for good, claimed or not. */
  async remove(media: string): Promise<void> {
    if (!MEDIA_ID.test(media)) return;
    await this.#options.datastore.remove(media).catch(ignoreMissing);
    await this.#options.sync.transaction(({ sql }) =>
      sql.run('DELETE FROM tabpost_uploads WHERE id = ?', [media]),
    );
  }

  close(): void {
    clearInterval(this.#pruneTimer);
  }

  /** Records a new upload, or lets its own account go on with one. Either way its expiry starts again. */
  async #admit(request: IncomingMessage, id: string): Promise<void> {
    const account = await this.#authenticate(request);
    if (request.headers[ACCOUNT_HEADER] !== encodeURIComponent(account)) throw mismatch();
    const now = Date.now();
    const params = [now + this.#options.expiresAfterMs, id, account];
    const admitted = await this.#options.sync.transaction(({ sql }) =>
      request.method === 'POST'
        ? sql.run('INSERT INTO tabpost_uploads (expires_at, id, account) VALUES (?, ?, ?)', params)
        : sql.run(
            'UPDATE tabpost_uploads SET expires_at = ? WHERE id = ? AND account = ? AND expires_at > ?',
            [...params, now],
          ),
    );
    if (admitted === 0) throw refusal(404, NOT_FOUND);
  }

  async #download(request: IncomingMessage, response: ServerResponse, id: string, query: URLSearchParams) {
    const { sync, canRead, datastore } = this.#options;
    const account = await this.#authenticate(request);
    if ((query.get('account') ?? account) !== account) throw mismatch();
    const allowed = MEDIA_ID.test(id) && (await sync.read((sql) => canRead(sql, account, id))) === true;
    const upload = allowed && (await findUpload(datastore, id));
    if (!upload || upload.offset !== upload.size) throw refusal(404, NOT_FOUND);

    // A browser may keep the bytes, but must ask each time whether it may still show them.
    const caching = { etag: `"${id}"`, 'cache-control': 'private, no-cache' };
    if (request.headers['if-none-match'] === caching.etag) return void response.writeHead(304, caching).end();
    const bytes = await datastore.read(id);
    await pipeline(bytes, response.writeHead(200, { ...caching, ...contentHeaders(upload) }));
  }

  async #authenticate(request: IncomingMessage): Promise<string> {
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const identity = await this.#options.authenticate({ token, request });
    const { account, expiresAt = Infinity } =
      typeof identity === 'string' ? { account: identity } : { ...identity };
    if (account && expiresAt > Date.now()) return account;
    throw refusal(401, { code: 'unauthorized', message: 'The credentials were refused. Sign in again.' });
  }

  #describe(error: unknown): { status_code: number; body: string } {
    if (error instanceof RejectError) return refusal(401, error);
    if (error === ERRORS.ERR_MAX_SIZE_EXCEEDED) {
      const limit = `${this.#options.maxFileBytes.toLocaleString('en')} bytes`;
      return refusal(413, { code: 'file-too-large', message: `A file can be at most ${limit}.` });
    }
    // tus calls this a 400, which would fail the send for good. Another request has the upload, so resuming is right.
    if (error === ERRORS.ABORTED) return { ...ERRORS.ABORTED, status_code: 409 };
    const known = error as { status_code: number; body: string };
    if (known?.status_code < 500) return known;
    this.#log('A file request failed.', error);
    return refusal(503, UNAVAILABLE);
  }

  #log(message: string, error: unknown): void {
    const entry: LogEntry = { level: 'error', message, error };
    if (this.#options.log) this.#options.log(entry);
    else console.error(`tabpost: ${message}`, error);
  }
}

export type { FileServer };

function mismatch() {
  const message = 'The request does not name the account that its credentials belong to.';
  return refusal(401, { code: 'account-mismatch', message });
}

function contentHeaders({ metadata, size }: Upload): Record<string, string> {
  const type = metadata?.filetype?.toLowerCase() ?? '';
  const inline = INLINE_TYPE.test(type);
  return {
    'content-type': inline ? type : 'application/octet-stream',
    'content-length': String(size),
    'content-disposition': `${inline ? 'inline' : 'attachment'}; ${filenameParameters(metadata?.filename ?? '')}`,
    'content-security-policy': "sandbox; default-src 'none'; media-src 'self'",
    'cross-origin-resource-policy': 'same-site',
    'x-content-type-options': 'nosniff',
  };
}

/** RFC 6266. Path separators go, as do the controls that reverse text to disguise an extension. */
function filenameParameters(wanted: string): string {
  const name = wanted.replace(/[/\\\p{Cc}\p{Bidi_Control}]/gu, '_').trim() || 'file';
  const ascii = name.replace(/[^\w .()-]/g, '_');
  const encoded = encodeURIComponent(name).replace(
    /['()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16)}`,
  );
  return `filename="${ascii}"; filename*=UTF-8''${encoded}`;
}
