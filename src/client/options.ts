import type { TabpostError } from '../protocol/errors.ts';

declare global {
  interface WorkerOptions {
    /** Chromium keeps the SharedWorker for a while after its last tab closes. TypeScript's own types lack it. */
    extendedLifetime?: boolean;
  }
}

export interface ConnectOptions {
  /** Who is signed in. Each account has its own database, owner and socket. */
  account: string;
  /** `refresh` is true after the server has refused the last token. Leave out with cookies. */
  getToken?(request: { refresh: boolean }): string | undefined | Promise<string | undefined>;
  /** Constructs the app's worker. Write `new SharedWorker(new URL(…))` here, where bundlers can see it. */
  worker(): SharedWorker | Worker;
  /** The same file as a dedicated worker, for when SharedWorker is missing, broken or stuck. */
  fallback?(): Worker;
  /** Hears of faults that no call or entry shows, such as an update that was skipped. Defaults to `reportError`. */
  onError?(error: TabpostError): void;
  /** How long a send is `sending` before it is `pending`. Defaults to 1000. */
  pendingDelayMs?: number;
}
