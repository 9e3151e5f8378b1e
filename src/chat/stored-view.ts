/** The worker's side of a chat's view: how it is fetched and stored. */
import type { ViewOptions } from '../core/view.ts';
import { streamOfChat } from './protocol.ts';
import type { Page, Timeline } from './timeline.ts';
import { type ChatTypes, chatView, PAGE_MESSAGES } from './view.ts';

/** What is stored of a chat. */
const WINDOW_MESSAGES = 500;
const WINDOW_LENGTH = 512 * 1024;

export function storedChatView(): ViewOptions<ChatTypes> {
  return {
    ...chatView(WINDOW_MESSAGES),
    streamOf: streamOfChat,
    idempotent: true,
    encode: toPage,

    async load(chat, params, { query }) {
      const { before, limit = PAGE_MESSAGES } = params ?? {};
      const page = await query<Page>('chat.history', { chat, before, limit });
      return { updates: [{ ...page, type: 'chat.page', chat, before }], merge: true };
    },

    // None of these has text to keep, and a retry could only fail again.
    isMoot: ({ payload: { type }, error }) =>
      type === 'chat.read' ||
      (['chat.react', 'chat.delete', 'chat.stop'].includes(type) &&
        (error?.code === 'not-found' || error?.code === 'forbidden')),
  };
}

/** The newest messages, up to the window's count and about its length of JSON. */
function toPage({ messages: all, more, older, isCounted, reads }: Timeline): Page {
  let messages = all.slice(-WINDOW_MESSAGES);
  for (let length = JSON.stringify(messages).length; length > WINDOW_LENGTH && messages.length > 1; ) {
    messages = messages.slice(-Math.max(1, Math.floor((messages.length * WINDOW_LENGTH) / length)));
    length = JSON.stringify(messages).length;
  }
  const isWhole = messages.length === all.length;
  return {
    messages,
    more: more || !isWhole,
    older: isWhole ? older : undefined,
    counted: isCounted,
    reads: [...reads],
  };
}
