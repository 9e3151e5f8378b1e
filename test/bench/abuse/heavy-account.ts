/** Runs one load in a process of its own, so that its work is not counted in the ordinary users' times. */
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { setPriority } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { DEFLATED_LAST, DEFLATED_MORE, FrameJoiner, isPart } from '../../../src/protocol/parts.ts';
import { PACKED_BODY, PACKED_STREAM } from '../../../src/protocol/route.ts';
import { newId } from '../../server/support/client.ts';
import { range } from '../server/harness.ts';
import { HEAVY, LOADS } from './loads.ts';

/** 1 Gbit/s. With no limit, filling this process's own send buffers takes a core that it would not share with a server. */
const LINK_BYTES_PER_MS = 125_000;
const PIECE_BYTES = 256 * 1024;

const [port, name] = process.argv.slice(2);
const { sockets, hello, run, request } = LOADS[name];
/** Frames that the server has taken or answered, which shows that the load is real. */
let frames = 0;
let linkFreeAt = 0;

function helloText(fields) {
  const hello = {
    t: 'hello',
    version: 1,
    account: HEAVY,
    token: HEAVY,
    device: newId(),
    epoch: 1,
    cursors: {},
  };
  return JSON.stringify({ ...hello, ...fields });
}

async function connect() {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/sync`).on('error', () => {});
  const joiner = new FrameJoiner(Number.POSITIVE_INFINITY);
  const waiters = new Map();
  const closed = new Promise((resolve) => socket.on('close', resolve));
  const answer = (key) => new Promise((resolve) => waiters.set(key, resolve));
  const tell = (key, value) => {
    waiters.get(key)?.(value);
    waiters.delete(key);
  };
  const fields = hello?.() ?? {};
  let parts = 0;
  socket.on('message', (data) => {
    const isDeflated = data[0] === DEFLATED_MORE || data[0] === DEFLATED_LAST;
    const message = isDeflated ? '' : String(data);
    if (fields.frames && (isDeflated || isPart(message))) client.post({ t: 'ack', parts: ++parts });
    const text = joiner.push(message);
    if (!text || text.startsWith('{"t":"updates"')) return;
    const frame = JSON.parse(text);
    tell(frame.id ?? frame.t, frame);
    for (const result of frame.results ?? []) tell(result.randomId, result);
  });
  let lastId = 100;
  let written;
  const client = {
    closed,
    write(text) {
      written = new Promise((resolve) => socket.send(text, resolve)).then(() => frames++);
    },
    post: (frame) => client.write(JSON.stringify(frame)),
    written: () => written,
    ask(frame) {
      client.post({ ...frame, id: ++lastId });
      return answer(lastId);
    },
    sendAll(sends) {
      client.post({ t: 'send', sends });
      return Promise.all(sends.map(({ randomId }) => answer(randomId)));
    },
    ping: () => socket.ping(),
    stopReading: () => socket.pause(),
    close: () => socket.terminate(),
  };
  await once(socket, 'open');
  client.write(helloText(fields));
  return Object.assign(client, { welcome: answer(fields.frames ? 'admitted' : 'welcome') });
}

async function keepRunning(n: number) {
  for (;;) {
    const client = await connect();
    await Promise.race([client.welcome.then(() => run(client, n)), client.closed]);
    client.close();
    await sleep(10);
  }
}

/** Resolves when the link has had time for this much more. */
function carried(bytes: number) {
  linkFreeAt = Math.max(linkFreeAt, performance.now()) + bytes / LINK_BYTES_PER_MS;
  return sleep(Math.max(0, linkFreeAt - performance.now()));
}

async function keepRequesting() {
  const headers = { 'content-type': PACKED_BODY, accept: PACKED_STREAM };
  for (;;) {
    const { packed, isEndless } = request();
    const posting = httpRequest(`http://127.0.0.1:${port}/sync`, { method: 'POST', headers }).on(
      'error',
      () => {},
    );
    posting.on('response', (response) => response.on('error', () => {}).resume());
    posting.write(`${helloText({ frames: [] })}\n`);
    const closed = new Promise((resolve) => posting.on('close', resolve));
    for (let start = 0; start < packed.length && !posting.destroyed; start += PIECE_BYTES) {
      const piece = packed.subarray(start, start + PIECE_BYTES);
      await carried(piece.length);
      posting.write(piece, () => frames++);
    }
    if (!isEndless) posting.end();
    await closed;
    await sleep(10);
  }
}

// On its own machine, it would take no processor time from the server.
setPriority(19);
process.on('message', () => process.send(frames));
process.on('disconnect', () => process.exit());
process.send('ready');
await Promise.all(range(sockets).map(request ? keepRequesting : keepRunning));
