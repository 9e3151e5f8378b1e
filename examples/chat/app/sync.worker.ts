import { announcer, chatListView, quotesView } from 'tabpost/chat';
import { inspector } from 'tabpost/inspect';
import { tusUpload } from 'tabpost/tus';
import { startWorker, webSocketTransport } from 'tabpost/worker';

startWorker({
  transport: webSocketTransport({ url: '/sync' }),
  upload: tusUpload({ url: '/files' }),
  // Leave any of these out, and none of it is in the bundle. The inspector is for the lab and the DevTools panel.
  views: [chatListView, quotesView],
  plugins: { announcer, inspector: inspector() },
});
