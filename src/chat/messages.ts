/** Lays a chat's unconfirmed entries over its confirmed messages. */
import type { EntryFile } from '../core/entry.ts';
import { isStopped, type OutboxEntry, type SendState } from '../core/outbox-entry.ts';
import type { Failure } from '../protocol/errors.ts';
import { isObject, type Json } from '../protocol/json.ts';
import type { ChatOperation, MessageId, Progress, Reaction } from './protocol.ts';
import { react, toReactions, toTally } from './reactions.ts';
import type { Timeline } from './timeline.ts';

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
  /** Of a streamed message. While it is `streaming`, `streamedText()` has its text. */
  readonly progress?: Progress;
  /** Why it is `failed` or `unknown`. */
  readonly error?: Failure;
  /** The tab that sent it is gone. */
  readonly restored?: boolean;
  /** The server is being asked to withdraw it. */
  readonly cancelling?: boolean;
  /** Unconfirmed edits, deletes, stops and reactions. Those that failed are not applied; retry or cancel them by key. */
  readonly actions?: readonly OutboxEntry<ChatOperation<Body>>[];
}

type ChatEntry = OutboxEntry<ChatOperation>;

/** An entry's message is kept, so that a memoised row doesn't render again. */
const messagesOfEntries = new WeakMap<ChatEntry, Message>();

function messageOf(
  entry: ChatEntry,
  { body, replyTo }: { body: Json; replyTo?: MessageId },
  from: string,
): Message {
  const { key, state, result } = entry;
  const message = messagesOfEntries.get(entry) ?? {
    key,
    id: (isObject(result) ? (result.id as MessageId | undefined) : undefined) ?? entry.localId,
    state,
    from,
    sentAt: entry.shownAt,
    body,
    files: entry.files,
    replyTo,
    replyToKey: entry.parent?.randomId,
    error: isStopped(entry) ? entry.error : undefined,
    restored: entry.restored,
    cancelling: entry.cancelling,
  };
  messagesOfEntries.set(entry, message);
  return message;
}

function withAction(message: Message, entry: ChatEntry, account: string): Message | undefined {
  const operation = entry.payload;
  const noted = { ...message, actions: [...(message.actions ?? []), entry] };
  // An action that failed only with its message comes back with that message's retry.
  if (entry.cancelling || (isStopped(entry) && !entry.parent)) return noted;
  if (operation.type === 'chat.edit') return { ...noted, body: operation.body, editedAt: entry.shownAt };
  if (operation.type === 'chat.stop') return noted;
  if (operation.type !== 'chat.react') return undefined;
  const tally = react(toTally(message.reactions), operation.emoji, account, operation.on);
  return { ...noted, reactions: toReactions(tally) };
}

export function composeMessages(
  timeline: Timeline,
  entries: readonly ChatEntry[],
  account: string,
): Message[] {
  const messages: (Message | undefined)[] = timeline.messages.slice();
  const confirmed = messages.length;
  const actions: ChatEntry[] = [];
  for (const entry of entries) {
    const operation = entry.payload;
    if (operation.type !== 'chat.send') {
      if (operation.type !== 'chat.read') actions.push(entry);
    } else if (timeline.indexOfOwn(entry.key) === undefined) {
      const message = messageOf(entry, operation, account);
      // A backend's update may lack the randomId, and then only the reply's id shows that it is the same message.
      if (entry.state !== 'sent' || entry.at || timeline.indexOfId(entry.id) === undefined)
        messages.push(message);
    }
  }
  if (actions.length === 0) return messages as Message[];

  const indexByKey = new Map<string | undefined, number>();
  const indexById = new Map<MessageId | undefined, number>();
  for (let index = confirmed; index < messages.length; index++) {
    const { key, id, state } = messages[index] as Message;
    indexByKey.set(key, index);
    if (state === 'sent') indexById.set(id, index);
  }
  for (const entry of actions) {
    const operation = entry.payload;
    const { id } = operation as { id?: MessageId };
    const parent = entry.parent?.randomId;
    const index =
      (parent ? timeline.indexOfOwn(parent) : timeline.indexOfId(id)) ??
      indexByKey.get(parent) ??
      indexById.get(id);
    const target = index !== undefined && messages[index];
    if (target) messages[index] = withAction(target, entry, account);
    // Its message is gone, and the user's text would otherwise have no place.
    else if (operation.type === 'chat.edit' && isStopped(entry))
      messages.push(messageOf(entry, operation, account));
  }
  return messages.filter(Boolean) as Message[];
}
