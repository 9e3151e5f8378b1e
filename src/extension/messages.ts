/** What a web page and the extension say to each other. Everything is JSON, and a page may say anything. */
import type { HttpRule, SocketRule } from './rules/schema.ts';

export const PORT_NAME = 'tabpost-page';
export const TO_EXTENSION = 'tabpost:to-extension';
export const TO_PAGE = 'tabpost:to-page';

/** As base64 it must fit one extension message, which holds 64 MiB. A larger body is the page's to send. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
/** Of a frame that is kept, and of a request that a rule is learned from. */
export const MAX_SAMPLE_BYTES = 256 * 1024;

export type Body = { text: string } | { base64: string };

export interface PageRequest {
  method: string;
  url: string;
  /** By lower-case name. */
  headers: Record<string, string>;
  /** Whether the browser would have sent cookies with it. */
  cookies: boolean;
  body: Body;
}

export interface PageResponse {
  status: number;
  statusText: string;
  headers: [string, string][];
  base64: string;
}

/** The credentials that a page's request to `origin` carried. */
export interface Sighting {
  origin: string;
  headers: Record<string, string>;
  cookies: boolean;
  /** A CSRF token in the body. */
  csrf?: string;
  /** The request was captured. Only the host says so. */
  isSend?: boolean;
}

/** All that a page learns from the extension. */
export interface PageConfig {
  requests: Pick<HttpRule, 'method' | 'url'>[];
  sockets: SocketRule[];
  learning: boolean;
}

export const SWITCHED_OFF: PageConfig = { requests: [], sockets: [], learning: false };

/** An `id` is the page's random name, a colon and a counter. */
export type FromPage =
  /** `typedMsAgo` is set if the user has typed and then submitted since the last send. */
  | { t: 'send'; id: string; request: PageRequest; typedMsAgo?: number }
  | { t: 'abandon' | 'resume' | 'echoed' | 'unechoed'; id: string }
  | { t: 'frame'; id: string; url: string; data: string }
  | { t: 'sample'; request: PageRequest; typed?: string }
  | { t: 'sample-frame'; url: string; data: string; typed?: string }
  | { t: 'seen'; sighting: Sighting }
  | { t: 'ping' };

/** `pass` means that the extension has not taken the request, so the page sends it itself. */
export type Answer =
  { t: 'pass' } | { t: 'response'; response: PageResponse } | { t: 'error'; message: string };

export type ToPage =
  | { t: 'config'; config: PageConfig }
  /** `down`: the link has closed, and the next message reopens it. `gone`: that has failed. */
  | { t: 'down' | 'gone' }
  | (Answer & { id: string });
