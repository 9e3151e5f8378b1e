import type { ModuleHost } from './handlers.ts';
import { withDeadline } from './timers.ts';

export type Task = (host: ModuleHost) => unknown;

/** The work that handlers leave for after their commit. */
export class Tasks {
  readonly host: ModuleHost;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();

  constructor(server: Omit<ModuleHost, 'closing'>) {
    this.host = { ...server, closing: this.#closing.signal };
  }

  run(task: Task): void {
    const running = Promise.resolve(this.host)
      .then(task)
      .catch((error) => this.host.logError('A task failed after its commit.', error))
      .finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  async close(limitMs: number): Promise<void> {
    this.#closing.abort();
    await withDeadline(Promise.all(this.#running), limitMs, 'A task').catch((error) =>
      this.host.logError('The server closed before a task had ended.', error),
    );
  }
}
