import type { Schema } from '../protocol/schema.ts';
import { PROTOCOL_POLICY } from './frames/policy.ts';
import { Fallback } from './route/fallback.ts';
import { RouteLink } from './route/link.ts';
import type { Route } from './route/post.ts';
import type { Transport } from './transport.ts';
import type { FallbackTransport } from './websocket.ts';

export interface RouteOptions {
  /** Where `sync.fetch` or `sync.handleRequest` is mounted. Absolute, or relative to the worker's script. */
  url: string;
  /** As for `fetch`. Defaults to `include`, since a socket carries cookies too. */
  credentials?: RequestCredentials;
}

/** Speaks docs/protocol.md in plain HTTP requests, for hosts and networks that have no WebSockets. */
export function routeTransport<S extends Schema = Schema>(options: RouteOptions): FallbackTransport<S>;
export function routeTransport({ url, credentials = 'include' }: RouteOptions): FallbackTransport {
  const route: Route = { url, credentials, isSuspect: false, isBuffered: false, misses: 0 };
  const open: Transport['open'] = (host) => new RouteLink(route, host);
  return {
    ...PROTOCOL_POLICY,
    open,
    behind(openSocket) {
      const fallback = new Fallback(openSocket, (host) => {
        // The socket's failure may be an outage.
        route.isSuspect = true;
        return open(host);
      });
      return (host) => fallback.open(host);
    },
  };
}
