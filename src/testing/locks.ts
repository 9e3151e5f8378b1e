interface Request {
  mode: LockMode;
  grant(): void;
  reject(error: Error): void;
}

interface Lock {
  held: Set<Request>;
  waiting: Set<Request>;
}

type Callback = (lock: { name: string; mode: LockMode } | null) => unknown;

const aborted = () => new DOMException('The lock request was aborted.', 'AbortError');

/** `navigator.locks`, for one process. */
export class Locks {
  readonly #locks = new Map<string, Lock>();
  #isClosed = false;

  request(name: string, ...rest: [Callback] | [LockOptions, Callback]): Promise<unknown> {
    const [{ mode = 'exclusive', signal, steal, ifAvailable }, callback]: [LockOptions, Callback] =
      rest.length === 1 ? [{}, rest[0]] : rest;
    const lock = this.#locks.get(name) ?? { held: new Set(), waiting: new Set() };
    this.#locks.set(name, lock);

    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const release = () => {
        lock.held.delete(request);
        lock.waiting.delete(request);
        this.#grant(lock);
      };
      const request: Request = {
        mode,
        grant: () =>
          void Promise.resolve({ name, mode }).then(callback).finally(release).then(resolve, reject),
        reject,
      };
      signal?.addEventListener('abort', () => {
        if (!lock.waiting.has(request)) return;
        release();
        reject(signal.reason);
      });
      if (steal) rob(lock);
      lock.waiting = new Set(steal ? [request, ...lock.waiting] : [...lock.waiting, request]);
      this.#grant(lock);
      if (ifAvailable && lock.waiting.delete(request)) resolve(callback(null));
    });
  }

  async query(): Promise<LockManagerSnapshot> {
    const list = (kind: keyof Lock) =>
      [...this.#locks].flatMap(([name, lock]) => [...lock[kind]].map(({ mode }) => ({ name, mode })));
    return { held: list('held'), pending: list('waiting') };
  }

  /** Takes the locks whose names begin so from their holders, and grants no lock again. */
  close(prefix: string): void {
    this.#isClosed = true;
    for (const [name, lock] of this.#locks) if (name.startsWith(prefix)) rob(lock);
  }

  #grant({ held, waiting }: Lock): void {
    for (const request of waiting) {
      const isFree = [...held].every(({ mode }) => mode === 'shared' && request.mode === 'shared');
      if (this.#isClosed || !isFree) return;
      waiting.delete(request);
      held.add(request);
      request.grant();
    }
  }
}

function rob({ held }: Lock): void {
  for (const holder of held) holder.reject(aborted());
  held.clear();
}
