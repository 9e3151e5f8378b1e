/** What a member can do in a chat. */
import type { ChatOperation, StoredMessage } from '../../chat/protocol.ts';
import { isCount, isName } from '../../protocol/json.ts';
import { type Awaitable, after, type Operation, RejectError, RetryError, type SendContext } from '../api.ts';
import { chatLock, directMembers, isChatId, mediaKey, positionOfId } from './ids.ts';
import { openDirect } from './membership.ts';
import {
  addMessage,
  announce,
  editMessage,
  findMessage,
  isPosted,
  messageNotFound,
  type NewMessage,
  removeMessage,
} from './messages.ts';
import { react } from './reactions.ts';
import { IS_MEMBER, LAST_POSITION, memberKey } from './state.ts';
import { stopMessage } from './streaming.ts';
import type { ChatContext, ChatOptions } from './types.ts';

const MAX_EMOJI_LENGTH = 64;
const MAX_MEDIA_LENGTH = 512;

type Payload<Type> = Extract<ChatOperation, { type: Type }>;

export function chatOperations(options: ChatOptions) {
  function operation<P extends ChatOperation>(run: (tx: SendContext, payload: P) => unknown): Operation<P> {
    return {
      // The other hooks only check, and any SQL of theirs goes through `tx`.
      usesOnlyTx: !options.onMessage,
      locks: ({ chat }) => (isChatId(chat) ? [chatLock(chat)] : []),
      prefetch: ({ chat }, account) =>
        isChatId(chat)
          ? [
              [IS_MEMBER, memberKey(chat, account)],
              [LAST_POSITION, chat],
            ]
          : [],
      allow: (tx, payload) => mayWrite(tx, payload, options),
      run,
    };
  }

  return {
    'chat.send': operation((tx, { chat, body, replyTo }: Payload<'chat.send'>) => {
      if (body === undefined) throw invalid('A message needs a body.');
      if (replyTo !== undefined && positionOfId(replyTo) === undefined)
        throw invalid("replyTo must be a message's id.");
      const message = { from: tx.account, body, files: tx.files, replyTo };
      const needsHooks = options.checkBody || options.onMessage || tx.files.length > 0;
      const added = needsHooks
        ? addWithHooks(inChat(tx, chat), message, options)
        : addMessage(tx, chat, message);
      return after(added, ({ id }) => ({ id }));
    }),

    'chat.edit': operation(async (tx, { chat, id, body }: Payload<'chat.edit'>) => {
      if (body === undefined) throw invalid('An edit needs a body.');
      const message = await findMessage(tx.sql, chat, id);
      if (!message) throw messageNotFound();
      if (message.from !== tx.account) throw notTheAuthor();
      await options.checkBody?.(body, inChat(tx, chat));
      await editMessage(tx, chat, message, body);
    }),

    'chat.delete': operation(async (tx, { chat, id }: Payload<'chat.delete'>) => {
      const message = await findMessage(tx.sql, chat, id);
      // Another device got there first, and the user has what they asked for.
      if (!message) return;
      if (message.from !== tx.account) throw notTheAuthor();
      await removeMessage(tx, chat, message);
    }),

    'chat.stop': operation((tx, { chat, id }: Payload<'chat.stop'>) => stopMessage(tx, chat, id)),

    'chat.react': operation(async (tx, { chat, id, emoji, on }: Payload<'chat.react'>) => {
      if (!isName(emoji) || emoji.length > MAX_EMOJI_LENGTH || typeof on !== 'boolean') {
        throw invalid(
          `A reaction needs an emoji of 1 to ${MAX_EMOJI_LENGTH} characters, and on as true or false.`,
        );
      }
      await react(tx, chat, { id, user: tx.account, emoji, on });
    }),

    'chat.read': operation(async (tx, { chat, position: wanted }: Payload<'chat.read'>) => {
      if (!isCount(wanted)) throw invalid('position must be a whole number, 0 or more.');
      const position = Math.min(wanted, await tx.lookUp(LAST_POSITION, chat));
      const moved = await tx.sql.run(
        'UPDATE tabpost_chat_members SET read_position = ? WHERE chat = ? AND account = ? AND read_position < ?',
        [position, chat, tx.account, position],
      );
      if (moved) announce(tx, { type: 'chat.read', chat, user: tx.account, position });
    }),
  };
}

function invalid(message: string): RejectError {
  return new RejectError('invalid-payload', message);
}

function notTheAuthor(): RejectError {
  return new RejectError('forbidden', 'Only its author can change a message.');
}

function inChat(tx: SendContext, chat: string): ChatContext {
  return Object.assign(tx, { chat });
}

async function addWithHooks(
  tx: ChatContext,
  message: NewMessage,
  options: ChatOptions,
): Promise<StoredMessage> {
  const { chat } = tx;
  await options.checkBody?.(message.body, tx);
  if (tx.files.length > 0) await claimFiles(tx, options);
  const added = await addMessage(tx, chat, message);
  await options.onMessage?.({ ...added }, tx);
  return added;
}

function mayWrite(tx: SendContext, payload: ChatOperation, options: ChatOptions): Awaitable<boolean> {
  if (!isChatId(payload.chat)) throw invalid("chat must be a chat's id.");
  const isMember = tx.lookUp(IS_MEMBER, memberKey(payload.chat, tx.account));
  return after(isMember, (is) => is || startsDirect(tx, payload, options));
}

/** Opens the direct chat that this send is the first of, if it may. */
async function startsDirect(
  tx: SendContext,
  { type, chat }: ChatOperation,
  options: ChatOptions,
): Promise<boolean> {
  const { account } = tx;
  const members = directMembers(chat);
  if (type !== 'chat.send' || !members.includes(account)) return false;
  const other = members.find((member) => member !== account) ?? account;
  if ((await options.canStartDirect?.(other, inChat(tx, chat))) !== true) return false;
  await openDirect(tx, account, other);
  return true;
}

async function claimFiles(tx: ChatContext, { checkFile }: ChatOptions): Promise<void> {
  if (!checkFile) throw new RejectError('files-unsupported', 'This server does not accept files.');
  const claimed = new Set<string>();
  for (const file of tx.files) {
    const key = mediaKey(file.media);
    if (key.length > MAX_MEDIA_LENGTH)
      throw invalid(`A file's media must be at most ${MAX_MEDIA_LENGTH} characters of JSON.`);
    if ((await checkFile(file, tx)) !== true)
      throw new RetryError('media-expired', 'A file is no longer on the server. Upload it again.');
    if (claimed.has(key) || (await isPosted(tx, file.media))) await tx.releaseFile(file.media);
    claimed.add(key);
  }
}
