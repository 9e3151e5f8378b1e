/** What a member can do in a chat. */
import type { ChatOperation, StoredMessage } from '../../chat/protocol.ts';
import { isCount, isName, type Json } from '../../protocol/json.ts';
import { forbidden, RejectError, RetryError } from '../errors.ts';
import type { ContainedOperation } from '../router.ts';
import type { Awaitable, Operation } from '../types.ts';
import type { Step } from '../write/step.ts';
import { chatLock, directMembers, isChatId, mediaKey, positionOfId } from './ids.ts';
import { openDirect } from './membership.ts';
import {
  addMessage,
  announce,
  findMessage,
  messageNotFound,
  removeMessage,
  saveMessage,
} from './messages.ts';
import { type ChatState, cachedChat, loadChat } from './state.ts';
import type { ChatContext, ChatOptions } from './types.ts';

const MAX_EMOJI_LENGTH = 64;
const MAX_EMOJIS_PER_MESSAGE = 100;
const MAX_MEDIA_LENGTH = 512;

type Payload<Type> = Extract<ChatOperation, { type: Type }>;

export function chatOperations(options: ChatOptions): Record<ChatOperation['type'], Operation<never>> {
  const hasHooks = Boolean(options.checkBody || options.checkFile || options.canStartDirect);

  function operation<P extends ChatOperation>(
    run: (step: Step, payload: P) => unknown,
  ): ContainedOperation<P> {
    return {
      // The app's hooks only check, and any SQL of theirs goes through the step.
      isContained: true,
      locks: ({ chat }) => (isName(chat) ? [chatLock(chat)] : []),
      allow: (context, payload) => mayWrite(context as Step, payload, options),
      run: (context, payload) => run(context as Step, payload),
    };
  }

  return {
    'chat.send': operation((step, payload: Payload<'chat.send'>) => {
      const { chat, body, replyTo } = payload;
      if (body === undefined) throw invalid('A message needs a body.');
      if (replyTo !== undefined && positionOfId(replyTo) === undefined)
        throw invalid("replyTo must be a message's id.");
      const add = (state: ChatState) => ({
        id: addMessage(step, state, { from: step.account, body, files: step.files, replyTo }).id,
      });
      const state = hasHooks || step.files.length > 0 ? undefined : cachedChat(step, chat, step.account);
      if (state) return add(state);
      return checkContent(step, chat, body, options)
        .then(() => loadChat(step, chat, step.account))
        .then(add);
    }),

    'chat.edit': operation(async (step, { chat, id, body }: Payload<'chat.edit'>) => {
      if (body === undefined) throw invalid('An edit needs a body.');
      const message = await findMessage(step, chat, id);
      if (!message) throw messageNotFound();
      if (message.from !== step.account) throw forbidden();
      await options.checkBody?.(body, inChat(step, chat));
      const editedAt = Date.now();
      await saveMessage(step, chat, { ...message, body, editedAt });
      announce(step, { type: 'chat.edit', chat, id: message.id, body, editedAt });
    }),

    'chat.delete': operation(async (step, { chat, id }: Payload<'chat.delete'>) => {
      const message = await findMessage(step, chat, id);
      // Another device got there first, and the user has what they asked for.
      if (!message) return;
      if (message.from !== step.account) throw forbidden();
      await removeMessage(step, chat, message);
    }),

    'chat.react': operation(async (step, { chat, id, emoji, on }: Payload<'chat.react'>) => {
      if (!isName(emoji) || emoji.length > MAX_EMOJI_LENGTH || typeof on !== 'boolean') {
        throw invalid(
          `A reaction needs an emoji of 1 to ${MAX_EMOJI_LENGTH} characters, and on as true or false.`,
        );
      }
      const message = await findMessage(step, chat, id);
      if (!message) throw messageNotFound();
      if (!setReaction(message, emoji, step.account, on)) return;
      await saveMessage(step, chat, message);
      announce(step, { type: 'chat.react', chat, id: message.id, user: step.account, emoji, on });
    }),

    'chat.read': operation(async (step, { chat, position: wanted }: Payload<'chat.read'>) => {
      if (!isCount(wanted)) throw invalid('position must be a whole number, 0 or more.');
      const position = Math.min(wanted, (await loadChat(step, chat, step.account)).lastPosition);
      const moved = await step.sql.run(
        'UPDATE tabpost_chat_members SET read_position = ? WHERE chat = ? AND account = ? AND read_position < ?',
        [position, chat, step.account, position],
      );
      if (moved) announce(step, { type: 'chat.read', chat, user: step.account, position });
    }),
  };
}

function invalid(message: string): RejectError {
  return new RejectError('invalid-payload', message);
}

function inChat(step: Step, chat: string): ChatContext {
  return Object.assign(step, { chat });
}

function mayWrite(step: Step, { type, chat }: ChatOperation, options: ChatOptions): Awaitable<boolean> {
  const { account } = step;
  if (cachedChat(step, chat, account)?.isMember.get(account)) return true;
  if (!isChatId(chat)) throw invalid("chat must be a chat's id.");
  return loadChat(step, chat, account).then(async (state) => {
    if (state.isMember.get(account)) return true;
    const members = directMembers(chat);
    if (type !== 'chat.send' || !members.includes(account)) return false;
    const other = members.find((member) => member !== account) ?? account;
    if ((await options.canStartDirect?.(other, inChat(step, chat))) !== true) return false;
    await openDirect(step, account, other);
    return true;
  });
}

async function checkContent(step: Step, chat: string, body: Json, options: ChatOptions): Promise<void> {
  const context = inChat(step, chat);
  await options.checkBody?.(body, context);
  for (const file of step.files) {
    if (!options.checkFile) throw new RejectError('files-unsupported', 'This server does not accept files.');
    if (mediaKey(file.media).length > MAX_MEDIA_LENGTH) {
      throw invalid(`A file's media must be at most ${MAX_MEDIA_LENGTH} characters of JSON.`);
    }
    if ((await options.checkFile(file, context)) !== true) {
      throw new RetryError('media-expired', 'A file is no longer on the server. Upload it again.');
    }
  }
}

/** Returns whether anything changed. */
function setReaction(message: StoredMessage, emoji: string, user: string, on: boolean): boolean {
  const reactions = message.reactions ?? [];
  const reaction = reactions.find((candidate) => candidate.emoji === emoji) ?? { emoji, users: [] };
  if (reaction.users.includes(user) === on) return false;
  if (reaction.users.length === 0 && reactions.push(reaction) > MAX_EMOJIS_PER_MESSAGE) {
    throw new RejectError(
      'too-many-reactions',
      `A message can have ${MAX_EMOJIS_PER_MESSAGE} different reactions.`,
    );
  }
  reaction.users = on ? [...reaction.users, user] : reaction.users.filter((other) => other !== user);
  const remaining = reactions.filter(({ users }) => users.length > 0);
  message.reactions = remaining.length > 0 ? remaining : undefined;
  return true;
}
