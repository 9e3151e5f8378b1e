import type { IncomingMessage, ServerResponse } from 'node:http';
import { ERRORS, EVENTS, Server, type Upload } from '@tus/server';
import type { Failure } from '../../protocol/errors.ts';
import { ACCOUNT_HEADER, ACCOUNT_MISMATCH, RATE_LIMITED, RejectError, UNAVAILABLE } from '../errors.ts';
import { isListed } from '../socket/origin.ts';
import type { Sql } from '../sql/database.ts';
import type { LogEntry } from '../types.ts';
import { allowOrigin, sendFile } from './download.ts';
import { isMediaId, type Ledger } from './ledger.ts';
import { findUpload, makeDurable, removeFile } from './store.ts';
import { Transfers } from './transfers.ts';
import type { FileOptions, ServeOptions } from './types.ts';

const HOUR_MS = 3_600_000;
const NOT_FOUND = { code: 'not-found', message: 'This file does not exist, or is not shared with you.' };
const STORAGE_BUSY = {
  code: 'storage-busy',
  message: 'The server has no room for this upload yet. Try again later.',
};

/** A response other than success, in the shape that tus's hooks throw. */
interface Refusal {
  status_code: number;
  body: string;
}

function refusal(status: number, { code, message }: Failure): Refusal {
  return { status_code: status, body: JSON.stringify({ code, message }) };
}

function inBytes(count: number): string {
  return `${count.toLocaleString('en')} bytes`;
}

export class FileServer {
  readonly #options: ServeOptions & Required<FileOptions>;
  readonly #ledger: Ledger;
  readonly #path: string;
  readonly #tus: Server;
  readonly #transfers = new Transfers();
  readonly #pruneTimer: NodeJS.Timeout;
  /** Of the requests that tus is serving. */
  readonly #accounts = new WeakMap<object, string>();

  constructor(options: ServeOptions & Required<FileOptions>, ledger: Ledger) {
    this.#options = options;
    this.#ledger = ledger;
    this.#path = (options.path ?? '/files').replace(/\/$/, '');
    this.#tus = new Server({
      path: this.#path,
      datastore: options.datastore,
      locker: options.locker,
      maxSize: options.maxFileBytes,
      relativeLocation: true,
      disableTerminationForFinishedUploads: true,
      allowedOrigins: (origin) => isListed(origin, options.origins),
      allowedCredentials: true,
      allowedHeaders: [ACCOUNT_HEADER, 'range', 'if-range', 'if-none-match'],
      onIncomingRequest: async (request, id) => {
        const node = request.runtime?.node as { req: IncomingMessage; res: ServerResponse };
        this.#accounts.set(request, await this.#admit(node.req, node.res, id));
      },
      onUploadCreate: (request, upload) =>
        this.#create(this.#accounts.get(request) as string, upload).then(() => ({})),
      onUploadFinish: (request, { id }) =>
        this.#finish(this.#accounts.get(request) as string, id).then(() => ({})),
      onResponseError: (_request, error) => this.#describe(error),
    });
    this.#tus.on(EVENTS.POST_TERMINATE, (_request, _response, id) => void this.#tryRemove(id));
    const prune = () => this.prune().catch((error) => this.#log('Could not remove expired uploads.', error));
    this.#pruneTimer = setInterval(prune, HOUR_MS).unref();
    void prune();
  }

  /** Serves the request if it is under `path`, and returns whether it was. */
  readonly handle = (request: IncomingMessage, response: ServerResponse): boolean => {
    const [path = '', query] = request.url?.split('?') ?? [];
    if (path !== this.#path && !path.startsWith(`${this.#path}/`)) return false;
    const isDownload =
      request.method === 'GET' || (request.method === 'HEAD' && !request.headers['tus-resumable']);
    const served = isDownload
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
    let removed = 0;
    for (let after: string | undefined = ''; after !== undefined; ) {
      const from: string = after;
      const expired = await this.#write(undefined, (sql) => this.#ledger.takeExpired(sql, from));
      for (const id of expired) if (await this.#tryRemove(id)) removed += 1;
      after = expired.at(-1);
    }
    return removed;
  }

  /** Removes a file for good, claimed or not. */
  async remove(media: string): Promise<void> {
    if (!isMediaId(media)) return;
    await removeFile(this.#options.datastore, media);
    await this.#write(undefined, (sql) => this.#ledger.forget(sql, media));
  }

  close(): void {
    clearInterval(this.#pruneTimer);
  }

  /** Returns the account, if it is making a new upload or going on with one of its own. */
  async #admit(request: IncomingMessage, response: ServerResponse, id: string): Promise<string> {
    const account = await this.#authenticate(request);
    if (request.headers[ACCOUNT_HEADER] !== encodeURIComponent(account)) throw refusal(401, ACCOUNT_MISMATCH);
    if (!this.#transfers.begin(account, response)) throw refusal(429, RATE_LIMITED);
    if (request.method === 'POST') return account;
    const upload =
      isMediaId(id) && (await this.#write(account, (sql) => this.#ledger.renew(sql, account, id)));
    if (!upload) throw refusal(404, NOT_FOUND);
    // A client that hears that all its bytes are here makes no further request.
    if (request.method === 'HEAD' && !upload.isFinished) await this.#finish(account, id);
    return account;
  }

  async #create(account: string, { id, size }: Upload): Promise<void> {
    const { maxFileBytes, maxAccountBytes } = this.#options;
    const full = await this.#write(account, (sql) =>
      this.#ledger.create(sql, account, id, size ?? maxFileBytes),
    );
    if (full === 'server') throw refusal(429, STORAGE_BUSY);
    if (full === 'account') {
      const message = `An account's files can take at most ${inBytes(maxAccountBytes)}. Delete some, and try again later.`;
      throw refusal(413, { code: 'quota-exceeded', message });
    }
  }

  async #finish(account: string, id: string): Promise<void> {
    const { datastore } = this.#options;
    const upload = await datastore.getUpload(id);
    if (upload.offset !== upload.size) return;
    await makeDurable(datastore, upload);
    await this.#write(account, (sql) => this.#ledger.finish(sql, id, upload.offset));
  }

  async #download(request: IncomingMessage, response: ServerResponse, id: string, query: URLSearchParams) {
    const { sync, canRead, datastore, origins } = this.#options;
    allowOrigin(request, response, origins);
    const account = await this.#authenticate(request);
    if ((query.get('account') ?? account) !== account) throw refusal(401, ACCOUNT_MISMATCH);
    if (!this.#transfers.begin(account, response)) throw refusal(429, RATE_LIMITED);
    const allowed =
      isMediaId(id) && (await sync.read((sql) => canRead(sql, account, id), { account })) === true;
    const upload = allowed && (await findUpload(datastore, id));
    if (!upload || upload.offset !== upload.size) throw refusal(404, NOT_FOUND);
    await sendFile(request, response, datastore, upload);
  }

  /** Each of the ledger's statements is right by itself, so none needs a lock beyond its account's. */
  #write<T>(account: string | undefined, work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.#options.sync.transaction(({ sql }) => work(sql), { locks: [], account });
  }

  /** A file that stays is met again by a later prune. */
  #tryRemove(id: string): Promise<boolean> {
    return this.remove(id).then(
      () => true,
      (error) => {
        this.#log('Could not remove an upload.', error);
        return false;
      },
    );
  }

  async #authenticate(request: IncomingMessage): Promise<string> {
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const identity = await this.#options.authenticate({ token, request });
    const { account, expiresAt = Infinity } =
      typeof identity === 'string' ? { account: identity } : { ...identity };
    if (account && expiresAt > Date.now()) return account;
    throw refusal(401, { code: 'unauthorized', message: 'The credentials were refused. Sign in again.' });
  }

  #describe(error: unknown): Refusal {
    if (error instanceof RejectError) return refusal(401, error);
    if (error === ERRORS.ERR_MAX_SIZE_EXCEEDED) {
      const limit = inBytes(this.#options.maxFileBytes);
      return refusal(413, { code: 'file-too-large', message: `A file can be at most ${limit}.` });
    }
    // tus calls this a 400, which would fail the send for good. Another request has the upload, so resuming is right.
    if (error === ERRORS.ABORTED) return { ...ERRORS.ABORTED, status_code: 409 };
    const known = error as Refusal;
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
