import { startWorker, webSocketTransport } from '../../../../src/worker/index.ts';
import { countWakeUps } from './wake-ups.ts';

countWakeUps();
startWorker({ transport: webSocketTransport({ url: '/sync' }) });
