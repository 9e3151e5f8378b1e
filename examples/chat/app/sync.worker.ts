import { tusUpload } from 'tabpost/tus';
import { startWorker, webSocketTransport } from 'tabpost/worker';

startWorker({
  transport: webSocketTransport({ url: '/sync' }),
  upload: tusUpload({ url: '/files' }),
});
