import { DatabaseSync } from 'node:sqlite';
import { parseCookie } from 'cookie';
import {
  type ChatModule,
  createChatModule,
  createSyncServer,
  RejectError,
  type SyncServer,
} from 'tabpost/server';
import * as v from 'valibot';
import { answer } from './assistant.ts';
import { accountOf, COOKIE } from './session.ts';
import { openTitles, todosModule } from './todos-module.ts';

interface Server {
  sync: SyncServer;
  chat: ChatModule;
}

declare global {
  var server: Promise<Server> | undefined;
}

/** One for the process, however often `next dev` runs this file again, and none during `next build`. */
export function getServer(): Promise<Server> {
  globalThis.server ??= start().catch((error) => {
    globalThis.server = undefined; // the next request tries again
    throw error;
  });
  return globalThis.server;
}

const Body = v.object({ text: v.pipe(v.string(), v.maxLength(500)) });

async function start(): Promise<Server> {
  const chat: ChatModule = createChatModule({
    canStartDirect: (other) => other === 'assistant',
    checkBody(body) {
      if (!v.is(Body, body))
        throw new RejectError('invalid-body', 'A message is a text of up to 500 characters.');
    },
    async onMessage(message, tx) {
      const question = v.parse(Body, message.body).text;
      const open = await openTitles(tx.sql, tx.account);
      await chat.stream(tx, tx.chat, { from: 'assistant', body: { text: '' } }, ({ signal }) =>
        answer(question, open, signal),
      );
    },
  });
  const sync = await createSyncServer({
    database: new DatabaseSync(process.env.DATABASE ?? 'planner.db'),
    authenticate: ({ request }) => accountOf(parseCookie(request.headers.cookie ?? '')[COOKIE]),
    modules: [chat, todosModule],
  });
  return { sync, chat };
}
