import { startWorker, webSocketTransport } from 'tabpost/worker';

startWorker({
  build: globalThis.BUILD,
  transport: webSocketTransport({ url: globalThis.SOCKET_URL }),
  async upload(file, { signal }) {
    const response = await fetch(globalThis.UPLOAD_URL, { method: 'PUT', body: file, signal });
    return response.json();
  },
});
