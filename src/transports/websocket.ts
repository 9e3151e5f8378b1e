import type { Schema } from '../protocol/schema.ts';
import { PROTOCOL_POLICY } from './frames/policy.ts';
import { type Habits, SocketLink } from './socket/link.ts';
import type { Transport } from './transport.ts';

export interface FallbackTransport<S extends Schema = Schema> extends Transport<S> {
  /** Opens sockets with `open` where they work, and its own links where they don't. */
  behind(open: Transport<S>['open']): Transport<S>['open'];
}

export interface WebSocketOptions<S extends Schema = Schema> {
  /** Absolute, or relative to the worker's script. */
  url: string;
  /** A `routeTransport`, for as long as the network blocks WebSockets. */
  fallback?: FallbackTransport<S>;
}

/** Speaks docs/protocol.md to `tabpost/server`, or to any server that follows it. */
export function webSocketTransport<S extends Schema = Schema>(options: WebSocketOptions<S>): Transport<S>;
export function webSocketTransport({ url, fallback }: WebSocketOptions): Transport {
  const habits: Habits = { isPlain: false, mayRush: true };
  const open: Transport['open'] = (host) => new SocketLink(url, host, habits);
  return { ...PROTOCOL_POLICY, open: fallback?.behind(open) ?? open };
}
