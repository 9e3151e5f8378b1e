import { startWorker } from 'tabpost/worker';
import { matrixTransport } from './adapter.ts';

startWorker({ transport: matrixTransport });
