import type { Schema } from '../../protocol/schema.ts';
import type { LinkHost } from '../transport.ts';
import { type HttpReply, httpOutcome } from './outcome.ts';
import { httpSource, readWhole, type SourceOptions } from './source.ts';
import type { Awaitable, UpdateSource } from './transport.ts';

export interface LongPollingOptions<S extends Schema = Schema> extends SourceOptions<S> {
  /** Hands a successful reply's updates to the host. A throw reconnects from the last cursor. */
  receive(reply: HttpReply, host: LinkHost<S>): Awaitable<void>;
  /** The least time from a poll that moved no cursor to the next. Defaults to 1000. */
  intervalMs?: number;
}

/** Asks again after each reply. It also suits a server that answers at once. */
export function longPolling<S extends Schema = Schema>(options: LongPollingOptions<S>): UpdateSource<S>;
export function longPolling(options: LongPollingOptions): UpdateSource {
  const { receive, intervalMs = 1000 } = options;
  return httpSource(options, async ({ host, fetch, ready, pause, fail }) => {
    const poll = () =>
      fetch(async (response, deadline) => {
        const reply = await readWhole(response, deadline);
        if (httpOutcome(reply).status !== 'sent') {
          await fail(reply);
          return false;
        }
        await receive(reply, host);
        ready();
        return true;
      });
    while (!host.signal.aborted) {
      const startedAt = performance.now();
      const before = JSON.stringify(host.cursors());
      if (!(await poll())) return;
      if (JSON.stringify(host.cursors()) === before) await pause(startedAt + intervalMs - performance.now());
    }
  });
}
