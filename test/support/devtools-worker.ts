import { inspector } from 'tabpost/inspect';
import { startWorker, webSocketTransport } from 'tabpost/worker';

startWorker({
  transport: webSocketTransport({ url: globalThis.SOCKET_URL }),
  async upload(file, { signal, progress }) {
    const response = await fetch(globalThis.UPLOAD_URL, { method: 'PUT', body: file, signal });
    progress(file.size);
    return response.json();
  },
  plugins: location.search.includes('build=plain') ? {} : { inspector: inspector() },
});
