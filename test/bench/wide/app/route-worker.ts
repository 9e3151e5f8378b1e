import { routeTransport, startWorker } from '../../../../src/worker/index.ts';

startWorker({ transport: routeTransport({ url: '/sync' }) });
