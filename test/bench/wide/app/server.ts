/** tabpost's server from the comparison, with files and an idempotent HTTP endpoint. */
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { FileStore } from '@tus/file-store';
import { createFileModule } from '../../../../src/server/tus.ts';
import { authenticate, start as startChats } from '../../contenders/tabpost/server.ts';

export async function start(dir: string) {
  const files = createFileModule({ datastore: new FileStore({ directory: join(dir, 'files') }) });
  const { attach, commands, sync, chats } = await startChats(dir, files);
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

  return {
    attach,
    handle: (request, response) => fileServer.handle(request, response) || send(request, response),
    commands: {
      ...commands,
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
