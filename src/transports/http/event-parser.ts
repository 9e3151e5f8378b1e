import { TabpostError } from '../../protocol/errors.ts';

const MAX_EVENT_LENGTH = 64 * 1024 * 1024;

export interface ServerSentEvent {
  /** `message`, unless the server named it. */
  type: string;
  data: string;
  /** The last id that the server gave. */
  id: string;
}

/** Reads `text/event-stream`, cut into chunks anywhere. */
export class EventParser {
  #id: string;
  #type = '';
  #data: string[] = [];
  #unfinishedLine = '';
  #length = 0;
  #afterReturn = false;

  constructor(lastId = '') {
    this.#id = lastId;
  }

  /** Returns the events that this chunk completes. */
  push(chunk: string): ServerSentEvent[] {
    const text = this.#afterReturn ? chunk.replace(/^\n/, '') : chunk;
    if (chunk) this.#afterReturn = chunk.endsWith('\r');
    const lines = text.split(/\r\n?|\n/);
    lines[0] = this.#unfinishedLine + lines[0];
    this.#unfinishedLine = lines.pop() as string;
    const events = lines.flatMap((line) => (line ? this.#takeField(line) : this.#finishEvent()));
    if (this.#length + this.#unfinishedLine.length > MAX_EVENT_LENGTH) {
      throw new TabpostError('event-too-large', `An event is over ${MAX_EVENT_LENGTH} characters. Split it.`);
    }
    return events;
  }

  #takeField(line: string): [] {
    const [name = ''] = line.split(':', 1);
    const value = line.slice(name.length + (line[name.length + 1] === ' ' ? 2 : 1));
    if (name === 'event') this.#type = value;
    else if (name === 'id' && !value.includes('\0')) this.#id = value;
    else if (name === 'data') {
      this.#data.push(value);
      this.#length += value.length + 1;
    }
    return [];
  }

  #finishEvent(): ServerSentEvent[] {
    const event = { type: this.#type || 'message', data: this.#data.join('\n'), id: this.#id };
    const events = this.#data.length > 0 ? [event] : [];
    this.#type = '';
    this.#data = [];
    this.#length = 0;
    return events;
  }
}
