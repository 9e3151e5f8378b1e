import type { Link } from '../../transports/transport.ts';

/** A link's methods, bound, and only those it has: the worker takes a missing one as a fact about the backend. */
export function methodsOf(link: Link): Link {
  return {
    send: link.send.bind(link),
    check: link.check?.bind(link),
    difference: link.difference?.bind(link),
    fetchLimit: link.fetchLimit?.bind(link),
    query: link.query?.bind(link),
    signal: link.signal?.bind(link),
    probe: link.probe?.bind(link),
  };
}
