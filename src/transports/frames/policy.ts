import type { Transport } from '../transport.ts';

/** What docs/protocol.md promises of a server, whatever carries the frames. */
export const PROTOCOL_POLICY: Omit<Transport, 'open'> = {
  pipelined: true,
  cancels: true,
  echo: 'at',
  dedupWindowMs: () => Infinity,
};
