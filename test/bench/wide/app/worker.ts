import { startWorker, webSocketTransport } from '../../../../src/worker/index.ts';

startWorker({ transport: webSocketTransport({ url: '/sync' }) });
