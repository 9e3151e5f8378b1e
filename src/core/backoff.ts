export interface Backoff {
  firstMs: number;
  growth: number;
  maxMs: number;
}

export const RETRY: Backoff = { firstMs: 250, growth: 2, maxMs: 30_000 };

export const RECONNECT: Backoff = { firstMs: 1000, growth: 1.5, maxMs: 30_000 };

/**
 * Reconnecting while someone waits to send. The delay stays near a tenth of the outage so far: a short
 * outage ends promptly, and a long one costs the server little.
 */
export const EAGER_RECONNECT: Backoff = { firstMs: 300, growth: 1.11, maxMs: 30_000 };

/** The longest wait that a server can impose, so that a wrong clock or header can't park a lane for days. */
export const MAX_WAIT_MS = 3_600_000;

/** The delay after `failures` in a row. `jitter`, in [0, 1), spreads it over its upper half. */
export function backoffMs({ firstMs, growth, maxMs }: Backoff, failures: number, jitter: number): number {
  return (Math.min(maxMs, firstMs * growth ** (failures - 1)) * (1 + jitter)) / 2;
}
