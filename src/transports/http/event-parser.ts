import { createParser } from 'eventsource-parser';
import { TabpostError } from '../../protocol/errors.ts';

const MAX_EVENT_LENGTH = 64 * 1024 * 1024;

export interface ServerSentEvent {
  /** `message`, unless the server named it. */
  type: string;
  data: string;
  /** The last id that the server gave. */
  id: string;
}

/** What a blank line ends. One without data is no event, and still sets the id. */
export type Block = ServerSentEvent | { data?: undefined; id: string };

/** Returns a function that takes `text/event-stream`, cut anywhere, and gives the blocks that each chunk ends. */
export function blockReader(firstId: string, onRetry: (delayMs: number) => void): (chunk: string) => Block[] {
  const blocks: Block[] = [];
  let lastId = firstId;
  let lastCharacter = '';
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onRetry,
    onEvent({ event = 'message', data, id = lastId }) {
      lastId = id;
      blocks.push(data ? { type: event, data: data.slice(0, -1), id } : { id });
    },
    onError({ type }) {
      if (type !== 'max-buffer-size-exceeded') return;
      throw new TabpostError('event-too-large', `An event is over ${MAX_EVENT_LENGTH} characters. Split it.`);
    },
  });
  return (chunk) => {
    const text = lastCharacter + chunk;
    // The parser drops the id of a block without data, so each block gets an empty data line before its end.
    const padded = text.replace(/\r\n?/g, '\n').replace(/\n(?=\n)/g, '\ndata:\n');
    parser.feed(padded.slice(lastCharacter.length));
    lastCharacter = text.slice(-1);
    return blocks.splice(0);
  };
}
