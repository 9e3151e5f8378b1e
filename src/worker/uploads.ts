import { backoffMs, RETRY } from '../core/backoff.ts';
import { type Entry, type EntryFile, needsUpload } from '../core/entry.ts';
import { type Failure, toFailure } from '../protocol/errors.ts';
import { blobKey } from '../storage/outbox-store.ts';
import type { Upload } from '../transports/transport.ts';
import type { Owner } from './owner.ts';

/** As many as a browser opens connections to one HTTP/1.1 host. */
const MAX_PARALLEL = 6;

export const FILES_LOST: Failure = {
  code: 'files-lost',
  message: 'The tab closed before the files were saved. Attach them again.',
};
const NO_UPLOADER: Failure = { code: 'no-uploader', message: 'Pass `upload` to startWorker to send files.' };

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
  readonly #owner: Owner;
  readonly #upload: Upload | undefined;
  readonly #jobs = new Map<Entry, { files: EntryFile[]; controller: AbortController }>();
  readonly #ready = new Set<Job>();
  readonly #sleeping = new Set<Job>();
  #running = 0;

  constructor(owner: Owner, upload: Upload | undefined) {
    this.#owner = owner;
    this.#upload = upload;
    owner.signal.addEventListener('abort', () => {
      for (const { controller } of this.#jobs.values()) controller.abort();
    });
  }

  /** Starts or stops the uploads of entries that were just stored or removed. */
  sync(entries: Iterable<Entry>): void {
    for (const entry of entries) {
      const { files } = entry;
      if (!files) continue;
      const active = this.#owner.outbox.entries.get(entry.randomId) === entry && entry.state === 'queued';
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

  /** Ends every backoff. */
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
    const { account, database, outbox, tabs, tokens } = this.#owner;
    const store = (fields: Partial<EntryFile>, entryFields?: Partial<Entry>) => {
      if (signal.aborted) return;
      Object.assign(file, fields);
      // An entry that has just stopped keeps its reason.
      outbox.update(entry, entry.state === 'queued' ? entryFields : undefined);
      this.#owner.turn();
    };
    const percent = (bytes = 0) => Math.floor((100 * bytes) / file.size);
    const progress = (loaded: number) => {
      const moved = percent(loaded) !== percent(file.loaded);
      file.loaded = loaded;
      // A large file on a flaky link fails often, and still gets on. Only tries that gain nothing back off further.
      if (loaded > job.furthest) Object.assign(job, { furthest: loaded, failures: 0 });
      if (moved && !signal.aborted && outbox.entries.has(entry.randomId)) tabs.report([entry]);
    };

    const blob = await database.get<Blob>('blobs', blobKey(entry.randomId, index)).catch((error) => {
      this.#owner.stop(error);
    });
    if (signal.aborted) return;
    try {
      if (!this.#upload) throw NO_UPLOADER;
      if (!blob) throw FILES_LOST;
      const media = await this.#upload(blob, {
        account,
        name: file.name,
        signal,
        token: (refresh) =>
          tokens.get(refresh).catch((error) => Promise.reject(new TypeError(error.message))),
        resume: file.resume,
        remember: (resume) => store({ resume }),
        progress,
      });
      store({ media: media ?? null, loaded: file.size, resume: undefined }, { error: undefined });
    } catch (thrown) {
      const error = toFailure(thrown, 'upload-failed');
      const temporary = thrown instanceof TypeError || (thrown as { temporary?: boolean } | null)?.temporary;
      store({}, temporary ? { error } : { uploadError: error });
      if (signal.aborted) return;
      if (!temporary) return this.#stop(entry);
      this.#sleeping.add(job);
      job.retry = setTimeout(() => this.#resume(job), backoffMs(RETRY, ++job.failures, Math.random()));
    }
  }
}
