/** Lays a chat's unconfirmed entries over its confirmed messages. */

import type { ChatOperation, MessageId, Reaction } from '../chat/protocol.ts';
import type { EntryFile } from '../core/entry.ts';
import { type Timeline, withReaction } from '../core/timeline.ts';
import type { Failure } from '../protocol/errors.ts';
import { isObject, type Json } from '../protocol/json.ts';
import { byOrder, type OutboxEntry, type SendState } from './outbox-entry.ts';

export interface Message<Body = Json> {
  /** Never changes, from `send()` on, even across reloads. Use it as the React key, and to act on the message. */
  readonly key: string;
  /** The real id once the message is `sent`. Until then, the local id. */
  readonly id: MessageId;
  readonly state: SendState;
  readonly from: string;
  /** The server's time once its update has arrived, and the tab's until then. */
  readonly sentAt: number;
  readonly body: Body;
  /** Orders confirmed messages, and is what read marks refer to. */
  readonly position?: number;
  readonly files?: readonly EntryFile[];
  readonly replyTo?: MessageId;
  /** In place of `replyTo`, while the message replied to is unconfirmed. */
  readonly replyToKey?: string;
  readonly editedAt?: number;
  readonly reactions?: readonly Reaction[];
  /** Why it is `failed` or `unknown`. */
  readonly error?: Failure;
  /** The tab that sent it is gone. */
  readonly restored?: boolean;
  /** The server is being asked to withdraw it. */
  readonly cancelling?: boolean;
  /** Unconfirmed edits, deletes and reactions. Those that failed are not applied; retry or cancel them by key. */
  readonly actions?: readonly OutboxEntry[];
}

/** An entry that a chat shows. Its message is kept, so that a memoised row doesn't render again. */
export interface Shown {
  entry: OutboxEntry;
  message?: Message;
}

const isStopped = ({ state }: OutboxEntry) => state === 'failed' || state === 'unknown';

function realId({ result }: OutboxEntry): MessageId | undefined {
  return isObject(result) ? (result.id as MessageId | undefined) : undefined;
}

function unconfirmed(
  entry: OutboxEntry,
  operation: ChatOperation & { type: 'chat.send' },
  from: string,
): Message {
  return {
    key: entry.key,
    id: realId(entry) ?? entry.localId,
    state: entry.state,
    from,
    sentAt: entry.shownAt,
    body: operation.body,
    files: entry.files,
    replyTo: operation.replyTo,
    replyToKey: entry.parent?.randomId,
    error: isStopped(entry) ? entry.error : undefined,
    restored: entry.restored,
    cancelling: entry.cancelling,
  };
}

function withAction(message: Message, entry: OutboxEntry, account: string): Message | undefined {
  const operation = entry.payload as ChatOperation;
  const noted = { ...message, actions: [...(message.actions ?? []), entry] };
  // An action that failed only with its message comes back with that message's retry.
  if (entry.cancelling || (isStopped(entry) && !entry.parent)) return noted;
  if (operation.type === 'chat.edit') return { ...noted, body: operation.body, editedAt: entry.shownAt };
  if (operation.type !== 'chat.react') return undefined;
  return {
    ...noted,
    reactions: withReaction(message.reactions as Reaction[], operation.emoji, account, operation.on),
  };
}

export function composeMessages(timeline: Timeline, shown: Iterable<Shown>, account: string): Message[] {
  const messages: (Message | undefined)[] = timeline.messages.slice();
  const actions: OutboxEntry[] = [];
  for (const item of [...shown].sort((a, b) => byOrder(a.entry, b.entry))) {
    const { entry } = item;
    const operation = entry.payload as ChatOperation;
    if (operation.type !== 'chat.send') {
      if (operation.type !== 'chat.read') actions.push(entry);
    } else if (!timeline.byRandomId(entry.key)) {
      item.message ??= unconfirmed(entry, operation, account);
      messages.push(item.message);
    }
  }
  if (actions.length === 0) return messages as Message[];

  const indexByKey = new Map<string | undefined, number>();
  const indexById = new Map<MessageId | undefined, number>();
  for (let index = timeline.messages.length; index < messages.length; index++) {
    const { key, id, state } = messages[index] as Message;
    indexByKey.set(key, index);
    if (state === 'sent') indexById.set(id, index);
  }
  for (const entry of actions) {
    const { id } = entry.payload as { id?: MessageId };
    const parent = entry.parent?.randomId;
    const confirmed = parent ? timeline.byRandomId(parent) : timeline.byId(id);
    const index = confirmed
      ? timeline.indexAt(confirmed.position)
      : (indexByKey.get(parent) ?? indexById.get(id));
    const target = index !== undefined && messages[index];
    if (target) messages[index] = withAction(target, entry, account);
  }
  return messages.filter(Boolean) as Message[];
}
