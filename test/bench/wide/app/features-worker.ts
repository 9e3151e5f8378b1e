import { chatListView } from '../../../../src/chat/index.ts';
import { startWorker, webSocketTransport } from '../../../../src/worker/index.ts';

startWorker({ transport: webSocketTransport({ url: '/sync' }), views: [chatListView] });
