import { startWorker, webSocketTransport } from 'tabpost/worker';
import * as views from './views.ts';

startWorker({
  build: globalThis.BUILD,
  transport: webSocketTransport({ url: globalThis.SOCKET_URL }),
  views: Object.values(views),
  async upload(file, { signal }) {
    const response = await fetch(globalThis.UPLOAD_URL, { method: 'PUT', body: file, signal });
    return response.json();
  },
});
