import { inspector } from 'tabpost/inspect';
import { tusUpload } from 'tabpost/tus';
import { startWorker, webSocketTransport } from 'tabpost/worker';

startWorker({
  transport: webSocketTransport({ url: '/sync' }),
  upload: tusUpload({ url: '/files' }),
  // For the lab and the DevTools panel. Leave it out, and none of it is in the bundle.
  plugins: { inspector: inspector() },
});
