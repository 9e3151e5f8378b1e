/** The chat's whole server side: the socket, files, and the lab's view of the database. */
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { FileStore } from '@tus/file-store';
import { type ChatModule, type Credentials, createChatModule, createSyncServer } from 'tabpost/server';
import { createFileModule } from 'tabpost/server/tus';
import { cleanName, GENERAL } from '../shared/names.ts';
import { claimedAccount, register } from './accounts.ts';
import { checkBody } from './body.ts';
import { answerAsBot } from './bot.ts';
import { openDatabase } from './database.ts';
import { addChannel, directoryModule } from './directory.ts';
import { ServerOrder } from './server-order.ts';
import type { Settings } from './settings.ts';

const FIRST_CHANNELS = [GENERAL, 'design', 'random', 'releases'];

export async function startBackend({ dataDirectory, databaseUrl, maxFileBytes }: Settings) {
  const database = await openDatabase(dataDirectory, databaseUrl);
  const files = createFileModule({
    datastore: new FileStore({ directory: join(dataDirectory, 'files') }),
    maxFileBytes,
  });
  const chat: ChatModule = createChatModule({
    checkBody,
    checkFile: files.checkFile,
    canStartDirect: (other) => cleanName(other) === other,
    onMessage: (message, tx) => answerAsBot(chat, message, tx),
  });
  const serverOrder = new ServerOrder(chat);

  const sync = await createSyncServer({
    database: database.handle,
    modules: [chat, files, directoryModule(chat)],
    onOutcome: serverOrder.noteOutcome,
    async authenticate(credentials: Credentials): Promise<string | undefined> {
      const account = claimedAccount(credentials);
      if (account) await sync.transaction((tx) => register(tx, chat, account));
      return account;
    },
  });
  await sync.transaction(async (tx) => {
    for (const channel of FIRST_CHANNELS) await addChannel(tx, chat, channel);
  });
  const fileServer = files.serve({ sync, authenticate: claimedAccount, canRead: chat.canReadMedia });

  return {
    sync,
    /** Returns whether the request was the backend's. */
    async handle(request: IncomingMessage, response: ServerResponse): Promise<boolean> {
      const [path, query] = request.url?.split('?') ?? [];
      if (path !== '/lab/order') return fileServer.handle(request, response);
      const account = claimedAccount({ token: undefined, request }) ?? '';
      const id = new URLSearchParams(query).get('chat') ?? '';
      const rows = await sync.read((sql) => serverOrder.read(sql, id, account));
      response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      response.end(JSON.stringify(rows));
      return true;
    },
    async close(): Promise<void> {
      fileServer.close();
      await sync.close();
      await database.close();
    },
  };
}
