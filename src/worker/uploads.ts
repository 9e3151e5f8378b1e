import { backoffMs, MAX_WAIT_MS, RETRY } from '../core/backoff.ts';
import { type Entry, type EntryFile, needsUpload } from '../core/entry.ts';
import type { Outbox } from '../core/outbox.ts';
import { type Failure, retryTerms, toFailure } from '../protocol/errors.ts';
import type { Database } from '../storage/database.ts';
import { blobKey } from '../storage/outbox-store.ts';
import type { Upload } from '../transports/transport.ts';
import type { Tabs } from './tabs.ts';
import type { Tokens } from './tokens.ts';

/** As many as a browser opens connections to one HTTP/1.1 host. */
const MAX_PARALLEL = 6;

export const FILES_LOST: Failure = {
  code: 'files-lost',
  message: 'The tab closed before the files were saved. Attach them again.',
};
const NO_UPLOADER: Failure = { code: 'no-uploader', message: 'Pass `upload` to startWorker to send files.' };

/** What uploads need of the owner. */
interface UploadHost {
  readonly account: string;
  readonly signal: AbortSignal;
  readonly database: Pick<Database, 'get'>;
  readonly outbox: Pick<Outbox, 'entries' | 'update'>;
  readonly tabs: Pick<Tabs, 'report'>;
  readonly tokens: Pick<Tokens, 'get' | 'confirmSignIn'>;
  turn(): void;
  stop(error: unknown): void;
}

interface Job {
  entry: Entry;
  file: EntryFile;
  index: number;
  controller: AbortController;
  failures: number;
  /** The most bytes that any try has reached. */
  furthest: number;
  retry?: ReturnType<typeof setTimeout>;
}

/** Uploads the files of queued entries at once and in parallel, whatever their place in their lanes. */
export class Uploads {
  readonly #host: UploadHost;
  readonly #upload: Upload | undefined;
  readonly #jobs = new Map<Entry, { files: EntryFile[]; controller: AbortController }>();
  readonly #ready = new Set<Job>();
  readonly #sleeping = new Set<Job>();
  #running = 0;

  constructor(host: UploadHost, upload: Upload | undefined) {
    this.#host = host;
    this.#upload = upload;
    host.signal.addEventListener('abort', () => {
      for (const { controller } of this.#jobs.values()) controller.abort();
    });
  }

  /** Starts or stops the uploads of entries that were just stored or removed. */
  sync(entries: Iterable<Entry>): void {
    for (const entry of entries) {
      const { files } = entry;
      if (!files) continue;
      const active = this.#host.outbox.entries.get(entry.randomId) === entry && entry.state === 'queued';
      const wanted = active && !entry.cancelling && !entry.uploadError && needsUpload(entry);
      if (wanted && this.#jobs.get(entry)?.files === files) continue;
      this.#stop(entry);
      if (!wanted) continue;

      const controller = new AbortController();
      this.#jobs.set(entry, { files, controller });
      for (const [index, file] of files.entries()) {
        if (file.media === undefined)
          this.#ready.add({ entry, file, index, controller, failures: 0, furthest: 0 });
      }
    }
    this.#startReady();
  }

  /** Ends every backoff, though not a wait that the server asked for. */
  wake(): void {
    for (const job of this.#sleeping) this.#resume(job);
  }

  #stop(entry: Entry): void {
    this.#jobs.get(entry)?.controller.abort();
    this.#jobs.delete(entry);
  }

  #resume(job: Job): void {
    clearTimeout(job.retry);
    this.#sleeping.delete(job);
    this.#ready.add(job);
    this.#startReady();
  }

  #startReady(): void {
    for (const job of this.#ready) {
      if (this.#running >= MAX_PARALLEL) return;
      this.#ready.delete(job);
      if (job.controller.signal.aborted) continue;
      this.#running += 1;
      // An uploader that ignores its signal must not keep its place.
      const aborted = new Promise((resolve) => job.controller.signal.addEventListener('abort', resolve));
      void Promise.race([this.#run(job), aborted]).then(() => {
        this.#running -= 1;
        this.#startReady();
      });
    }
  }

  async #run(job: Job): Promise<void> {
    const { entry, file, index } = job;
    const { signal } = job.controller;
    const { account, database, outbox, tabs, tokens } = this.#host;
    const store = (fields: Partial<EntryFile>, entryFields?: Partial<Entry>) => {
      if (signal.aborted) return;
      Object.assign(file, fields);
      // An entry that has just stopped keeps its reason.
      outbox.update(entry, entry.state === 'queued' ? entryFields : undefined);
      this.#host.turn();
    };
    const percent = (bytes = 0) => Math.floor((100 * bytes) / file.size);
    const progress = (loaded: number) => {
      const moved = percent(loaded) !== percent(file.loaded);
      file.loaded = loaded;
      // A large file on a flaky link fails often, and still gets on. Only tries that gain nothing back off further.
      if (loaded > job.furthest) {
        if (job.failures > 0) store({}, { error: undefined });
        Object.assign(job, { furthest: loaded, failures: 0 });
      }
      if (moved && !signal.aborted && outbox.entries.has(entry.randomId)) tabs.report([entry]);
    };

    const token = (refresh?: boolean) => tokens.get(refresh).catch(raiseTemporary);

    const blob = await database.get<Blob>('blobs', blobKey(entry.randomId, index)).catch((error) => {
      this.#host.stop(error);
    });
    if (signal.aborted) return;
    try {
      if (!this.#upload) throw NO_UPLOADER;
      if (!blob) throw FILES_LOST;
      await tokens.confirmSignIn().catch(raiseTemporary);
      const media = await this.#upload(blob, {
        account,
        name: file.name,
        signal,
        token,
        resume: file.resume,
        remember: (resume) => store({ resume }),
        progress,
      });
      store({ media: media ?? null, loaded: file.size, resume: undefined }, { error: undefined });
    } catch (thrown) {
      const error = toFailure(thrown, 'upload-failed');
      const retry = retryTerms(thrown);
      store({}, retry ? { error } : { uploadError: error });
      if (signal.aborted) return;
      if (retry) this.#postpone(job, retry.waitMs);
      else this.#stop(entry);
    }
  }

  #postpone(job: Job, waitMs = 0): void {
    const delayMs = backoffMs(RETRY, ++job.failures, Math.random());
    if (!waitMs) this.#sleeping.add(job);
    job.retry = setTimeout(() => this.#resume(job), Math.max(delayMs, Math.min(waitMs, MAX_WAIT_MS)));
  }
}

/** For errors that say nothing against the file. */
function raiseTemporary(error: Error): never {
  throw Object.assign(error, { temporary: true });
}
