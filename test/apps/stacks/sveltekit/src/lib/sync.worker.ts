import { startWorker, webSocketTransport } from 'tabpost/worker';
import { todos } from './todos.ts';

startWorker({ transport: webSocketTransport({ url: '/sync' }), views: [todos] });
