import type { Schema } from '../protocol/schema.ts';
import { type Habits, SocketLink } from './socket/link.ts';
import type { Transport } from './transport.ts';

export interface WebSocketOptions {
  /** Absolute, or relative to the worker's script. */
  url: string;
}

/** Speaks docs/protocol.md to `tabpost/server`, or to any server that follows it. */
export function webSocketTransport<S extends Schema = Schema>(options: WebSocketOptions): Transport<S>;
export function webSocketTransport({ url }: WebSocketOptions): Transport {
  const habits: Habits = { isPlain: false, mayRush: true };
  return {
    pipelined: true,
    cancels: true,
    echo: 'at',
    dedupWindowMs: () => Infinity,
    open: (host) => new SocketLink(url, host, habits),
  };
}
