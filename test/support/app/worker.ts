import { announcer, chatListView, quotesView } from 'tabpost/chat';
import { routeTransport, startWorker, webSocketTransport } from 'tabpost/worker';
import * as views from './views.ts';

const { SOCKET_URL, ROUTE_URL } = globalThis;
const route = ROUTE_URL && routeTransport({ url: ROUTE_URL });
const hasFeatures = location.search.includes('&features');

startWorker({
  build: globalThis.BUILD,
  transport: SOCKET_URL ? webSocketTransport({ url: SOCKET_URL, fallback: route }) : route,
  views: [...Object.values(views), ...(hasFeatures ? [chatListView, quotesView] : [])],
  plugins: hasFeatures ? { announcer } : {},
  async upload(file, { signal }) {
    const response = await fetch(globalThis.UPLOAD_URL, { method: 'PUT', body: file, signal });
    return response.json();
  },
});
