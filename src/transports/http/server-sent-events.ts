import type { Schema } from '../../protocol/schema.ts';
import type { LinkHost } from '../transport.ts';
import type { Deadline } from './deadline.ts';
import { blockReader, type ServerSentEvent } from './event-parser.ts';
import { LastEventId, takeLastEventId, toHeaderValue } from './last-event-id.ts';
import type { HttpRequest } from './request.ts';
import { httpSource, raiseNetwork, readWhole, type SourceConnection, type SourceOptions } from './source.ts';
import type { Awaitable, UpdateSource } from './transport.ts';

/** Until the server sends `retry:`. */
const DEFAULT_RETRY_MS = 1000;
/** Sends wait with a connection that is down, so `retry:` delays that one by at most this. */
const MAX_OFFLINE_RETRY_MS = 30_000;

export interface ServerSentEventsOptions<S extends Schema = Schema> extends SourceOptions<S> {
  /** Hands one event's updates to the host. A throw reconnects from the last cursor. */
  receive(event: ServerSentEvent, host: LinkHost<S>): Awaitable<void>;
}

/** What `EventSource` keeps from one request to the next. */
interface Memory {
  /** A new owner starts from the disk, which may be behind what its predecessor received. */
  epoch: number;
  lastEventId: LastEventId;
  retryMs?: number;
}

/**
 * Behaves as `EventSource` does, and reads with `fetch`, because `EventSource` can't send a token, tell a 401 from
 * an outage or notice silence.
 */
export function serverSentEvents<S extends Schema = Schema>(
  options: ServerSentEventsOptions<S>,
): UpdateSource<S>;
export function serverSentEvents(options: ServerSentEventsOptions): UpdateSource {
  const memories = new Map<string, Memory>();
  return httpSource(options, (connection) => {
    const { account, epoch } = connection.host;
    const kept = memories.get(account);
    const memory = kept && kept.epoch === epoch ? kept : { epoch, lastEventId: new LastEventId() };
    memories.set(account, memory);
    return new EventStream(options, connection, memory).run();
  });
}

/** One connection's requests. A stream that ends is asked for again within it, so that sends go on meanwhile. */
class EventStream {
  readonly #options: ServerSentEventsOptions;
  readonly #connection: SourceConnection;
  readonly #memory: Memory;
  #requestedId = '';

  constructor(options: ServerSentEventsOptions, connection: SourceConnection, memory: Memory) {
    this.#options = options;
    this.#connection = connection;
    this.#memory = memory;
  }

  async run(): Promise<void> {
    const { fetch, pause, interrupted } = this.#connection;
    const ask = () =>
      fetch(
        (response, deadline) => this.#take(response, deadline),
        (parts) => this.#addHeaders(parts),
      );
    try {
      while (await ask()) {
        await pause(this.#memory.retryMs ?? DEFAULT_RETRY_MS);
        interrupted();
      }
    } catch (error) {
      this.#connection.lose(error, Math.min(this.#memory.retryMs ?? 0, MAX_OFFLINE_RETRY_MS));
    }
  }

  #addHeaders(parts: HttpRequest): HttpRequest {
    const { headers, own } = takeLastEventId(parts.headers);
    // With pts, the difference fills the gap, and the server need not allow the header.
    if (this.#options.difference) this.#memory.lastEventId.forget();
    this.#requestedId = this.#memory.lastEventId.resume(String(parts.url), own);
    if (this.#requestedId) headers.set('last-event-id', toHeaderValue(this.#requestedId));
    if (!headers.has('accept')) headers.set('accept', 'text/event-stream');
    return { ...parts, headers };
  }

  /** Resolves to whether the stream should be asked for again. */
  async #take(response: Response, deadline: Deadline): Promise<boolean> {
    const { ready, fail } = this.#connection;
    // The server's word that there is nothing to follow.
    if (response.status === 204) {
      ready();
      return false;
    }
    const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
    if (!response.ok || !isStream || !response.body) {
      if (await fail(await readWhole(response, deadline))) this.#memory.lastEventId.forget();
      return false;
    }
    ready();
    await this.#read(response.body, deadline);
    return true;
  }

  async #read(body: NonNullable<Response['body']>, deadline: Deadline): Promise<void> {
    const { host } = this.#connection;
    const memory = this.#memory;
    const reader = body.getReader();
    const decoder = new TextDecoder();
    const blocksOf = blockReader(this.#requestedId, (delayMs) => {
      memory.retryMs = delayMs;
    });
    for (;;) {
      const read = await reader.read().catch(() => undefined);
      // A cut shows as an outage at once, unless the server has said when to come back.
      if (!read && memory.retryMs === undefined) raiseNetwork();
      if (!read || read.done) return;
      deadline.extend();
      for (const block of blocksOf(decoder.decode(read.value, { stream: true }))) {
        if (block.data !== undefined) await this.#options.receive(block, host);
        // The host has ignored the event, so the next connection must ask for it again.
        if (deadline.signal.aborted) return;
        memory.lastEventId.pass(block.id, block.data !== undefined);
      }
    }
  }
}
