/** A bare client of the route, and the frameworks that it is mounted in. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { getRequestListener } from '@hono/node-server';
import compression from 'compression';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import express from 'express';
import { Hono } from 'hono';
import { onTestFinished } from 'vitest';

const ACCEPT = 'text/event-stream, application/octet-stream';

const inExpress = (sync, ...middleware) =>
  express()
    .use(compression({ threshold: 0 }), ...middleware)
    .all('/sync', sync.handleRequest);

/** Each returns a listener for Node's server. */
export const MOUNTS = {
  Node: (sync) => sync.handleRequest,
  'Express with compression': (sync) => inExpress(sync),
  'Express with body parsers': (sync) => inExpress(sync, express.json(), express.raw({ limit: '8mb' })),
  Hono: (sync) => {
    const app = new Hono().mount('/sync', sync.fetch);
    return getRequestListener(app.fetch, { overrideGlobalObjects: false });
  },
};

/** Returns a `fetch` that is bound to the route's URL. */
export async function listen(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/sync`;
  return Object.assign((init) => fetch(url, init), { url });
}

/** The same, with no network between. */
export const inProcess = (sync) => (init) => sync.fetch(new Request('http://app.test/sync', init));

export const hello = (account, fields = {}) => ({
  t: 'hello',
  version: 1,
  account,
  token: account,
  device: 'device',
  epoch: 1,
  cursors: {},
  frames: [],
  ...fields,
});

export const plain = (greeting, headers = {}) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json', accept: ACCEPT, ...headers },
  body: JSON.stringify(greeting),
});

/** `rest` is frames, or bytes that stand in for their gzip. */
export const packed = (greeting, rest) => ({
  method: 'POST',
  headers: { 'content-type': 'application/octet-stream' },
  body: Buffer.concat([
    Buffer.from(`${JSON.stringify(greeting)}\n`),
    Array.isArray(rest) ? gzipSync(rest.map((frame) => JSON.stringify(frame)).join('\n')) : rest,
  ]),
});

export const listening = (greeting, mode = 'stream') => plain(greeting, { 'tabpost-listen': mode });

/** A response's frames, read only as far as they are asked for. */
export async function framesOf(pending) {
  const { body, headers } = await pending;
  const isPacked = headers.get('content-type') === 'application/octet-stream';
  const bytes = isPacked ? body.pipeThrough(new DecompressionStream('gzip')) : body;
  const events = bytes.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  const reader = events.getReader();
  const read = async () => {
    const { value } = await reader.read();
    return value && JSON.parse(value.data);
  };
  return {
    /** The next frame of this kind, or nothing if the response ends first. */
    async next(t) {
      let frame = await read();
      while (frame && frame.t !== t) frame = await read();
      return frame;
    },
    async rest() {
      const frames = [];
      for (let frame = await read(); frame; frame = await read()) frames.push(frame);
      return frames;
    },
    hangUp: () => reader.cancel(),
  };
}

export const allFrames = async (pending) => (await framesOf(pending)).rest();

export const resultsOf = async (pending) => (await allFrames(pending)).flatMap(({ results = [] }) => results);

export const errorOf = async (pending) =>
  (await allFrames(pending)).find(({ t }) => t === 'error')?.error.code;
