import type { LinkHost } from '../transport.ts';
import { EventParser, type ServerSentEvent } from './event-parser.ts';
import { httpSource, raiseNetwork, readWhole, type SourceOptions } from './source.ts';
import type { Awaitable, UpdateSource } from './transport.ts';

export interface ServerSentEventsOptions extends SourceOptions {
  /** Hands one event's updates to the host. A throw reconnects from the last cursor. */
  receive(event: ServerSentEvent, host: LinkHost): Awaitable<void>;
}

/** Reads with `fetch`, because `EventSource` can't send a token, tell a 401 from an outage or notice silence. */
export function serverSentEvents(options: ServerSentEventsOptions): UpdateSource {
  const request: SourceOptions['request'] = async (context) => {
    const parts = await options.request(context);
    const headers = new Headers(parts.headers);
    if (!headers.has('accept')) headers.set('accept', 'text/event-stream');
    return { ...parts, headers };
  };
  return httpSource({ ...options, request }, ({ host, fetch, ready, fail }) =>
    fetch(async (response, deadline, { headers }) => {
      const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
      if (!response.ok || !isStream || !response.body) return fail(await readWhole(response));
      ready();
      const parser = new EventParser(headers.get('last-event-id') ?? '');
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (;;) {
        const { done, value } = await reader.read().catch(raiseNetwork);
        if (done) return host.lost({ code: 'network', message: 'The event stream ended.' });
        deadline.extend();
        for (const event of parser.push(value)) await options.receive(event, host);
      }
    }),
  );
}
