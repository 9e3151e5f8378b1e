import { startWorker } from 'tabpost/worker';
import { socketIoTransport } from './transport.ts';

startWorker({ transport: socketIoTransport });
