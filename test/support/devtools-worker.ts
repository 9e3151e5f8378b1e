import { inspector } from 'tabpost/inspect';
import { startWorker, webSocketTransport } from 'tabpost/worker';
import { timed } from './devtools-stopwatch.ts';

const PLUGINS = { plain: {}, timed: { inspector: timed(inspector()) } };

startWorker({
  transport: webSocketTransport({ url: globalThis.SOCKET_URL }),
  async upload(file, { signal, progress }) {
    const response = await fetch(globalThis.UPLOAD_URL, { method: 'PUT', body: file, signal });
    progress(file.size);
    return response.json();
  },
  plugins: PLUGINS[new URLSearchParams(location.search).get('build')] ?? { inspector: inspector() },
});
