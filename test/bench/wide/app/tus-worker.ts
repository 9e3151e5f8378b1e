import { tusUpload } from '../../../../src/transports/tus.ts';
import { startWorker, webSocketTransport } from '../../../../src/worker/index.ts';

startWorker({ transport: webSocketTransport({ url: '/sync' }), upload: tusUpload({ url: '/files' }) });
