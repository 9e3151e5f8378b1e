import { startWorker } from 'tabpost/worker';
import { board } from './board.ts';
import { socketIoTransport } from './transport.ts';

startWorker({ transport: socketIoTransport, views: [board] });
