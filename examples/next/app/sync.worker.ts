import { routeTransport, startWorker } from 'tabpost/worker';
import { todos } from '../lib/todos.ts';

startWorker({ transport: routeTransport({ url: '/sync' }), views: [todos] });
