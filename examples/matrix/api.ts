/** The little of Matrix's client-server API that this example uses. */
import { TabpostError } from 'tabpost';

/** Set by server.ts. */
declare const HOMESERVER: string;

export interface MatrixEvent {
  type: string;
  event_id: string;
  sender: string;
  origin_server_ts: number;
  content: { body?: unknown; redacts?: string };
  /** Where `content.redacts` was before version 11 of rooms. */
  redacts?: string;
  /** Only the device that sent the event is told its transaction id. */
  unsigned?: { transaction_id?: string };
}

export interface Timeline {
  events: MatrixEvent[];
  /** Events were left out before these. */
  limited?: boolean;
  prev_batch?: string;
}

export interface Sync {
  next_batch: string;
  rooms?: { join?: Record<string, { timeline?: Timeline }> };
}

/** Parameters that are undefined are left out. */
export function urlOf(path: string[], params: Record<string, unknown> = {}): URL {
  const url = new URL(`${HOMESERVER}/_matrix/client/v3/${path.map(encodeURIComponent).join('/')}`);
  for (const [name, value] of Object.entries(params)) {
    if (value !== undefined)
      url.searchParams.set(name, typeof value === 'string' ? value : JSON.stringify(value));
  }
  return url;
}

/** A GET, or a POST of `json`. */
export async function call<Reply>(
  url: URL,
  { token, signal, json }: { token?: string; signal?: AbortSignal; json?: object },
): Promise<Reply> {
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(url, {
    method: json ? 'POST' : 'GET',
    headers,
    body: JSON.stringify(json),
    signal,
  });
  const reply = await response.json();
  if (response.ok) return reply;
  throw new TabpostError(response.status === 403 ? 'forbidden' : reply.errcode, reply.error);
}
