import { createServer } from 'node:http';
import { DatabaseSync } from 'node:sqlite';
import { createChatModule, createSyncServer } from 'tabpost/server';
import { todosModule } from './src/todos-module.ts';

const chat = createChatModule();
const sync = await createSyncServer({
  database: new DatabaseSync(process.env.DATABASE),
  authenticate: ({ token }) => token === 'of ann' && 'ann',
  modules: [chat, todosModule],
});
await sync.transaction(async (tx) => {
  await chat.createChannel(tx, 'general');
  await chat.join(tx, 'general', 'ann');
});
const server = createServer();
sync.attach(server);
server.listen(process.env.API_PORT, '127.0.0.1', () => console.log('Listening'));
