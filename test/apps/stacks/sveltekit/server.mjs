import { createServer } from 'node:http';
import { DatabaseSync } from 'node:sqlite';
import { createChatModule, createSyncServer } from 'tabpost/server';
import { handler } from './build/handler.js';
import { todosModule } from './src/lib/todos-module.ts';

const chat = createChatModule();
const sync = await createSyncServer({
  database: new DatabaseSync(process.env.DATABASE),
  authenticate: () => 'ann',
  modules: [chat, todosModule],
});
await sync.transaction(async (tx) => {
  await chat.createChannel(tx, 'general');
  await chat.join(tx, 'general', 'ann');
});
const server = createServer(handler);
sync.attach(server);
server.listen(process.env.PORT, '127.0.0.1', () => console.log('Listening'));
