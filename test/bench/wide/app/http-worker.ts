import { httpTransport } from '../../../../src/transports/http/transport.ts';
import { startWorker } from '../../../../src/worker/index.ts';

startWorker({ transport: httpTransport({ url: '/send', dedupWindowMs: Infinity }) });
