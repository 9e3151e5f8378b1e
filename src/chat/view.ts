import type { ViewDefinition } from '../core/view.ts';
import { composeMessages, type Message } from './messages.ts';
import { type ChatOperation, type ChatUpdate, chatOf, streamOfChat } from './protocol.ts';
import { type Page, Timeline } from './timeline.ts';

export const PAGE_MESSAGES = 50;
/** What is stored of a chat. */
const WINDOW_MESSAGES = 500;
const WINDOW_LENGTH = 512 * 1024;

export interface ChatTypes {
  state: Timeline;
  update: ChatUpdate;
  operation: ChatOperation;
  params: { before: number | string | undefined; limit: number };
  value: readonly Message[];
}

/** One chat as a view. `limit` is how many messages it keeps in memory. */
export function chatView(limit = WINDOW_MESSAGES): ViewDefinition<ChatTypes> {
  return {
    name: 'chat',
    version: 1,
    keyOf: chatOf,
    streamOf: streamOfChat,
    idempotent: true,
    initial: () => new Timeline(limit),
    apply: (timeline, update, { randomId }) => timeline.apply(update, randomId),
    present: (timeline, entries, { account }) => composeMessages(timeline, entries, account),
    encode: (timeline) => timeline.toPage(WINDOW_MESSAGES, WINDOW_LENGTH),
    decode: (page) => new Timeline(limit).addPage(page as Page),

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
