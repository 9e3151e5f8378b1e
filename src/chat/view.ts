import type { ViewOptions } from '../core/view.ts';
import type { Message } from './messages.ts';
import { type ChatOperation, type ChatUpdate, chatOf } from './protocol.ts';
import { type Page, Timeline } from './timeline.ts';

export const PAGE_MESSAGES = 50;

export interface ChatTypes {
  state: Timeline;
  update: ChatUpdate;
  operation: ChatOperation;
  params: { before: number | string | undefined; limit: number };
  value: readonly Message[];
}

/** What the page and the worker both need of a chat's view. `limit` is how many messages it keeps in memory. */
export function chatView(limit: number): ViewOptions<ChatTypes> {
  return {
    name: 'chat',
    version: 1,
    keyOf: chatOf,
    initial: () => new Timeline(limit),
    apply: (timeline, update, { randomId }) => timeline.apply(update, randomId),
    decode: (page) => new Timeline(limit).addPage(page as Page),
  };
}
