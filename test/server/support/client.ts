/** A bare protocol client that records what the server says. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { inflateSync } from 'node:zlib';
import { WebSocket } from 'ws';
import {
  DEFLATED_LAST,
  DEFLATED_MORE,
  FrameJoiner,
  isPart,
  splitFrame,
} from '../../../src/protocol/parts.ts';

export const newId = () => randomBytes(8).toString('hex');

export function attempt(payload, fields = {}) {
  return { randomId: newId(), lane: 'lane', payload, ...fields };
}

/** Attempts that each name the one before. */
export function chain(attempts) {
  return attempts.map((each, index) => ({ ...each, after: attempts[index - 1]?.randomId }));
}

const isDeflated = (message) => message[0] === DEFLATED_MORE || message[0] === DEFLATED_LAST;

export class Client {
  frames = [];
  /** As they came, before parts are joined. */
  messages = [];
  isClosed = false;
  /** How many parts have come, and whether each gets its ack. A hello with `frames` turns that on. */
  parts = 0;
  acks = false;
  #deflated = [];
  #joiner = new FrameJoiner(Number.POSITIVE_INFINITY);
  #waiters = new Set<() => void>();
  #nextId = 1;

  static inProcess(sync, request, options?) {
    const client = new Client();
    const send = (message) => client.#receive(message);
    client.socket = { send, sendBytes: send, close: () => client.#closed() };
    const handle = sync.accept(client.socket, request, options);
    client.handle = handle;
    client.write = handle.receive;
    client.close = handle.closed;
    return client;
  }

  static async overWebSocket(url, options) {
    const client = new Client();
    client.socket = new WebSocket(url, options);
    client.socket.on('message', (data) => client.#receive(isDeflated(data) ? data : String(data)));
    client.socket.on('close', () => client.#closed());
    client.socket.on('error', () => client.#closed());
    client.write = (message) => client.socket.send(message);
    client.close = () => client.socket.terminate();
    await once(client.socket, 'open');
    return client;
  }

  post(frame) {
    for (const part of splitFrame(JSON.stringify(frame))) this.write(part);
  }

  postHello(account, fields = {}) {
    this.acks = fields.frames !== undefined;
    this.post({
      t: 'hello',
      version: 1,
      account,
      device: newId(),
      epoch: 1,
      token: account,
      cursors: {},
      ...fields,
    });
  }

  /** Resolves to the welcome or the error. */
  async hello(account, fields?) {
    this.postHello(account, fields);
    this.greeting = await this.until(() => this.frames.find(({ t }) => t === 'welcome' || t === 'error'));
    return this.greeting;
  }

  all(t) {
    return this.frames.filter((frame) => frame.t === t);
  }

  updates(stream) {
    const updates = this.all('updates').flatMap((frame) => frame.updates);
    return updates.filter((update) => update.stream === stream);
  }

  untilUpdates(stream, count) {
    return this.until(() => this.updates(stream).length >= count && this.updates(stream));
  }

  async error() {
    return (await this.until(() => this.isClosed && this.all('error')[0])).error;
  }

  async sendAll(attempts) {
    const from = this.frames.length;
    for (let i = 0; i < attempts.length; i += 1000)
      this.post({ t: 'send', sends: attempts.slice(i, i + 1000) });
    return this.until(() => {
      const results = this.frames.slice(from).flatMap((frame) => frame.results ?? []);
      return results.length >= attempts.length && results;
    });
  }

  async send(payload, fields) {
    return (await this.sendAll([attempt(payload, fields)]))[0];
  }

  async difference(stream, cursor) {
    return (await this.#ask({ t: 'difference', stream, cursor })).value;
  }

  async cursor(stream) {
    return (await this.difference(stream)).cursor;
  }

  /** Resolves to what was found, or to the error. */
  async differences(wanted, fields?) {
    const { id, error } = await this.#ask({ t: 'differences', wanted, ...fields });
    return error ?? this.found(id);
  }

  found(id) {
    return this.all('differences').flatMap((frame) => (frame.id === id ? frame.found : []));
  }

  answer(id) {
    return this.until(() => this.frames.findLast((frame) => frame.id === id && frame.t !== 'differences'));
  }

  query(name, params = null, streams?) {
    return this.#ask({ t: 'query', name, params, streams });
  }

  ping() {
    return this.#ask({ t: 'ping' });
  }

  /** Resolves to the first truthy value of `check`, and rejects if the socket closes first. */
  until(check) {
    return new Promise((resolve, reject) => {
      const look = () => {
        const value = check();
        if (value) resolve(value);
        else if (this.isClosed)
          reject(new Error(`Closed after ${JSON.stringify(this.frames.at(-1))?.slice(0, 200)}`));
        else return;
        this.#waiters.delete(look);
      };
      this.#waiters.add(look);
      look();
    });
  }

  #ask(frame) {
    const id = this.#nextId++;
    this.post({ ...frame, id });
    return this.answer(id);
  }

  #receive(message) {
    this.messages.push(message);
    if (isDeflated(message) || isPart(message)) {
      const parts = ++this.parts;
      if (this.acks) setImmediate(() => this.post({ t: 'ack', parts }));
    }
    const text = isDeflated(message) ? this.#inflate(message) : this.#joiner.push(message);
    if (text === undefined) return;
    this.frames.push(JSON.parse(text));
    for (const look of this.#waiters) look();
  }

  #inflate(part) {
    this.#deflated.push(part.subarray(1));
    return part[0] === DEFLATED_LAST
      ? String(inflateSync(Buffer.concat(this.#deflated.splice(0))))
      : undefined;
  }

  #closed() {
    this.isClosed = true;
    for (const look of this.#waiters) look();
  }
}
