import type { Schema } from '../protocol/schema.ts';
import type { WorkerOptions } from '../worker/options.ts';
import { startWorker as startBaseWorker } from '../worker/start-worker.ts';
import { storedChatView } from './stored-view.ts';

/** Call once, at the top level of the app's worker file. It runs as a SharedWorker or a dedicated worker. */
export function startWorker<S extends Schema = Schema>(options: WorkerOptions<S>): void;
export function startWorker(options: WorkerOptions): void {
  startBaseWorker(withChat(options));
}

export function withChat(options: WorkerOptions): WorkerOptions {
  return { ...options, views: [storedChatView(), ...(options.views ?? [])] };
}
