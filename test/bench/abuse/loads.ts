/**
 * What one account can do within the protocol. `prepare` fills the database, and `hello` adds to each hello. `run` is
 * one socket's work, and starts again on a new socket whenever it ends or the server closes it. A load with
 * `request` posts what that gives to `sync.fetch` instead, or with `isOnNode` to `sync.handleRequest`.
 */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { attempt } from '../../server/support/client.ts';
import { range } from '../server/harness.ts';

export const HEAVY = 'heavy';
const MEGABYTE = 'x'.repeat(1_000_000);

const say = (body, chat = 'own') => attempt({ type: 'chat.send', chat, body });
const fill = (count, bodies) => (channel) =>
  Promise.all(range(count).map((n) => channel(`c${n}`, [HEAVY], bodies)));

const keyed = (count, value) =>
  Object.fromEntries(range(count).map((n) => [n.toString(36).padStart(4, 'k'), value]));

const pack = (frames) => gzipSync(frames.map((frame) => JSON.stringify(frame)).join('\n'), { level: 1 });

function lazily(make) {
  let made;
  return () => (made ??= make());
}

const endlessBody = lazily(() => ({ packed: Buffer.alloc(4_000_000), isEndless: true }));

/** Keeps `depth` of these under way, for ever. */
function repeat(depth: number, work: () => Promise<unknown>) {
  return Promise.all(
    range(depth).map(async () => {
      for (;;) await work();
    }),
  );
}

async function changeOwnMessage(client, perFrame: number, change) {
  const { id } = (await client.sendAll([say(MEGABYTE)]))[0].result;
  await repeat(2, () =>
    client.sendAll(range(perFrame).map((n) => attempt({ chat: 'own', id, ...change(n) }))),
  );
}

export const LOADS = {
  sends: {
    what: '1,000 small sends a frame',
    sockets: 4,
    run: (client) => repeat(4, () => client.sendAll(range(1000).map((n) => say(n)))),
  },
  large: {
    what: '1 MB sends',
    sockets: 4,
    run: (client) => repeat(4, () => client.sendAll([say(MEGABYTE)])),
  },
  objects: {
    what: 'Sends of 330,000 empty objects',
    sockets: 2,
    run(client) {
      const body = Array(330_000).fill({});
      return repeat(4, () => client.sendAll([say(body)]));
    },
  },
  keys: {
    what: 'Sends of one object with 110,000 keys',
    sockets: 2,
    run(client) {
      const body = keyed(110_000, 0);
      return repeat(4, () => client.sendAll([say(body)]));
    },
  },
  fanout: {
    what: '1 MB sends to its 100 sockets',
    sockets: 100,
    run: (client, n) => (n === 0 ? repeat(4, () => client.sendAll([say(MEGABYTE)])) : client.closed),
  },
  abandon: {
    what: 'Send 7 MB, close, repeat',
    sockets: 8,
    async run(client) {
      for (const _ of range(7)) client.post({ t: 'send', sends: [say(MEGABYTE)] });
      await client.written();
    },
  },
  reactions: {
    what: 'Toggle reactions on a 1 MB message',
    sockets: 1,
    run: (client) =>
      changeOwnMessage(client, 1000, (n) => ({ type: 'chat.react', emoji: '👍', on: n % 2 === 0 })),
  },
  edits: {
    what: 'Edit a 1 MB message',
    sockets: 2,
    run: (client) => changeOwnMessage(client, 2, (n) => ({ type: 'chat.edit', body: MEGABYTE + n })),
  },
  strangers: {
    what: 'Open direct chats, post to made-up ones',
    sockets: 2,
    run(client) {
      const stranger = (n) => `${n % 2 ? 'direct:heavy:z' : 'none'}${Math.random()}`;
      return repeat(2, () => client.sendAll(range(1000).map((n) => say('hi', stranger(n)))));
    },
  },
  unread: {
    what: 'Ask for large differences, read nothing',
    sockets: 100,
    prepare: fill(
      1,
      range(8).map(() => MEGABYTE),
    ),
    async run(client) {
      const { cursor } = (await client.ask({ t: 'difference', stream: 'account' })).value;
      client.stopReading();
      for (const id of range(8)) client.post({ t: 'difference', id, stream: 'channel:c0', cursor });
      await sleep(3000);
    },
  },
  lists: {
    what: 'List 1,000 chats with 100 unread each',
    sockets: 3,
    prepare: fill(1000, range(100)),
    run: (client) => repeat(300, () => client.ask({ t: 'query', name: 'chats.list', params: null })),
  },
  previews: {
    what: 'List 5,000 chats with 15 kB last messages',
    sockets: 3,
    prepare: fill(5000, ['x'.repeat(15_000)]),
    run: (client) => repeat(10, () => client.ask({ t: 'difference', stream: 'seq' })),
  },
  reconnect: {
    what: 'Reconnect, in 5,000 channels',
    sockets: 50,
    prepare: fill(5000, []),
    run: (client) => client.ask({ t: 'ping' }),
  },
  chatter: {
    what: 'Pings and typing signals',
    sockets: 20,
    run: (client) =>
      repeat(200, () => {
        client.post({ t: 'signal', data: { type: 'chat.typing', chat: 'own' } });
        return client.ask({ t: 'ping' });
      }),
  },
  partial: {
    what: 'Frames of 4 MB that never end',
    sockets: 100,
    async run(client) {
      for (const _ of range(4)) client.write(`+${MEGABYTE}`);
      await client.written();
      await client.closed;
    },
  },
  crumbs: {
    what: 'Empty parts, stale acks and WebSocket pings',
    sockets: 9,
    prepare: fill(1, ['x'.repeat(2000)]),
    hello: () => ({ frames: [] }),
    async run(client, n) {
      client.stopReading();
      client.post({ t: 'difference', id: 1, stream: 'channel:c0' });
      const crumb = [() => client.write('+'), () => client.write('{"t":"ack","parts":0}'), client.ping][
        n % 3
      ];
      await repeat(1, () => {
        for (const _ of range(5000)) crumb();
        client.write('.{"t":"ack","parts":0}');
        return sleep(1).then(client.written);
      });
    },
  },
  riders: {
    what: 'Hellos that carry 6,000 sends',
    sockets: 20,
    hello: () => ({ frames: range(100).map(() => ({ t: 'send', sends: range(60).map((n) => say(n)) })) }),
    run: (client) => client.ask({ t: 'ping' }),
  },
  parked: {
    what: 'Hellos that carry 3 MB, behind a hung handler',
    sockets: 100,
    hello: () => ({
      frames: [{ t: 'send', sends: [attempt({ type: 'hang' }), ...range(3).map(() => say(MEGABYTE))] }],
    }),
    run: (client) => client.closed,
  },
  cursors: {
    what: 'Hellos with 14,000 cursors and a long digest',
    sockets: 10,
    hello: lazily(() => ({
      frames: [],
      cursors: keyed(14_000, { pts: 1, tag: 'tag' }),
      digest: Array(60_000).fill(0),
    })),
    run: (client) => client.ask({ t: 'ping' }),
  },
  anonymous: {
    what: 'Hellos of 170,000 objects, without credentials',
    sockets: 100,
    hello: lazily(() => ({ token: undefined, frames: [{ t: 'signal', data: Array(170_000).fill({}) }] })),
    run() {},
  },
  catchups: {
    what: 'Catch up on 2,000 streams of 1 MB, compressed',
    sockets: 100,
    prepare: (channel) => channel('c0', [HEAVY], [randomBytes(750_000).toString('base64')]),
    hello: () => ({ frames: [] }),
    run: (client) =>
      client.ask({ t: 'differences', wanted: Array(2000).fill({ stream: 'channel:c0' }), rush: true }),
  },
  packed: {
    what: 'HTTP: small bodies that unpack to 4 MB of sends',
    sockets: 100,
    request: () => ({ packed: pack(range(4).map(() => ({ t: 'send', sends: [say(MEGABYTE)] }))) }),
  },
  endless: {
    what: 'HTTP: bodies of 4 MB that never end',
    sockets: 300,
    request: endlessBody,
  },
  'endless-node': {
    what: 'The same, to handleRequest',
    sockets: 300,
    isOnNode: true,
    request: endlessBody,
  },
  pages: {
    what: 'HTTP: ask for 100 pages of 1 MB, compressed',
    sockets: 100,
    prepare: (channel) => channel('c0', [HEAVY], [randomBytes(750_000).toString('base64')]),
    request: lazily(() => ({
      packed: pack(range(100).map((id) => ({ t: 'difference', id, stream: 'channel:c0' }))),
    })),
  },
  slow: {
    what: 'Handlers that hang, queries of 8 s',
    sockets: 20,
    run: (client) =>
      Promise.all([
        client.sendAll([attempt({ type: 'hang' })]),
        client.ask({ t: 'query', name: 'slow', params: null }),
      ]),
  },
};
