/** tabpost's server from the comparison, with files, to-dos and an idempotent HTTP endpoint. */
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { FileStore } from '@tus/file-store';
import { createFileModule } from '../../../../src/server/tus.ts';
import { authenticate, start as startChats } from '../../contenders/tabpost/server.ts';

const todos = {
  name: 'todos',
  operations: {
    todo: { allow: () => true, run: (tx, todo) => void tx.publish({ account: tx.account }, todo) },
  },
};

export async function start(dir: string) {
  const files = createFileModule({ datastore: new FileStore({ directory: join(dir, 'files') }) });
  const { attach, commands, sync, chats } = await startChats(dir, files, [todos]);
  const fileServer = files.serve({ sync, authenticate, canRead: chats.canReadMedia });

  async function send(request, response) {
    const account = request.headers.authorization.replace('Bearer ', '');
    const payload = await json(request);
    const reply = await sync.idempotent(
      { account, key: request.headers['idempotency-key'], payload },
      async (tx) => {
        const { id } = await chats.post(tx, payload.chat, { from: account, body: payload.body });
        return { status: 201, body: { id } };
      },
    );
    response.writeHead(reply.status, reply.headers).end(reply.body);
  }

  const ended = Promise.withResolvers();

  /** Resolves once the last piece is written. The message goes on until `endStream`. */
  function stream(id, text, pieces, durationMs) {
    return new Promise((written) => {
      async function* generate() {
        const [start, length] = [performance.now(), text.length / pieces];
        for (let index = 0; index < pieces; index++) {
          const waitMs = start + (index * durationMs) / pieces - performance.now();
          if (waitMs > 0) await setTimeout(waitMs);
          yield text.slice(index * length, (index + 1) * length);
        }
        written();
        await ended.promise;
      }
      void sync.transaction((tx) => chats.stream(tx, id, { from: 'bot', body: { text: '' } }, generate));
    });
  }

  return {
    attach,
    handle(request, response) {
      if (request.url === '/sync') return sync.handleRequest(request, response);
      return fileServer.handle(request, response) || send(request, response);
    },
    commands: {
      ...commands,
      stream,
      endStream: () => ended.resolve(),
      openDirects: (account, count) =>
        sync.transaction(async (tx) => {
          const ids = [];
          while (ids.length < count) ids.push(await chats.openDirect(tx, account, `friend-${ids.length}`));
          return ids;
        }),
      sockets: () => sync.stats().sockets,
      cpuUsage: () => process.cpuUsage(),
      postToEach: (ids, texts) =>
        sync.transaction(async (tx) => {
          for (const [i, id] of ids.entries())
            await chats.post(tx, id, { from: 'bob', body: { text: texts[i] } });
        }),
    },
  };
}
