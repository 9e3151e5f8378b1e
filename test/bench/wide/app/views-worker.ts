import { startWorker, webSocketTransport } from '../../../../src/worker/index.ts';
import { todos } from './todos.ts';

startWorker({ transport: webSocketTransport({ url: '/sync' }), views: [todos] });
