/** How frames travel in plain HTTP requests. See "Over HTTP" in docs/protocol.md. */

/** The body is a hello, with its frames in it. */
export const PLAIN_BODY = 'application/json';
/** The body is a hello, a line feed, and the gzip of its frames, one a line. */
export const PACKED_BODY = 'application/octet-stream';
export const EVENT_STREAM = 'text/event-stream';
/** The gzip of an event stream. `Content-Encoding` can't say so, since Next drops that header from a response. */
export const PACKED_STREAM = 'application/octet-stream';

/** Marks the request that gets the welcome and the pushes. */
export const LISTEN_HEADER = 'tabpost-listen';
/** How long its response lasts: for minutes, until it has news, or until the welcome. */
export const LISTEN_MODES = ['stream', 'poll', 'once'] as const;
export type ListenMode = (typeof LISTEN_MODES)[number];

/** A response that listens is never quiet for longer. Proxies close idle ones after 30 s or more. */
export const PONG_MS = 15_000;
