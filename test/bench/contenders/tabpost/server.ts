import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { createChatModule, createSyncServer } from '../../../../src/server/index.ts';

const POSTS_PER_TRANSACTION = 100;

export const authenticate = ({ token }) => token;

export async function start(dir: string, files?, others = []) {
  const chats = createChatModule({ checkFile: files?.checkFile });
  const sync = await createSyncServer({
    database: new DatabaseSync(join(dir, 'chat.db')),
    authenticate,
    modules: [chats, ...(files ? [files] : []), ...others],
  });

  const commands = {
    join: (account, ids) =>
      sync.transaction(async (tx) => {
        for (const id of ids) {
          await chats.createChannel(tx, id);
          await chats.join(tx, id, account);
        }
      }),

    async post(id, texts) {
      for (let start = 0; start < texts.length; start += POSTS_PER_TRANSACTION) {
        await sync.transaction(async (tx) => {
          for (const text of texts.slice(start, start + POSTS_PER_TRANSACTION))
            await chats.post(tx, id, { from: 'bob', body: { text } });
        });
      }
    },

    async texts(id) {
      const select = 'SELECT message FROM tabpost_messages WHERE chat = ? ORDER BY position';
      const rows = await sync.read((sql) => sql.all(select, [id]));
      return rows.map(({ message }) => JSON.parse(message).body.text);
    },
  };
  return { attach: (http) => sync.attach(http), commands, sync, chats };
}
