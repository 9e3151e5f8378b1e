/** A message's reactions have a row of their own, so that changing one costs the same whatever the message's size. */
import type { MessageId, Reaction } from '../../chat/protocol.ts';
import { RejectError, type Sql, type Transaction } from '../api.ts';
import { positionOfId } from './ids.ts';
import { announce, findMessage, messageNotFound } from './messages.ts';

const MAX_EMOJIS_PER_MESSAGE = 100;
const MAX_REACTIONS_LENGTH = 1024 * 1024;

interface Change {
  id: MessageId | undefined;
  user: string;
  emoji: string;
  on: boolean;
}

export async function react(tx: Transaction, chat: string, { id, user, emoji, on }: Change): Promise<void> {
  const [row] = await tx.sql.all<{ id: string; reactions: string }>(
    'SELECT id, reactions FROM tabpost_reactions WHERE chat = ? AND position = ?',
    [chat, positionOfId(id) ?? 0],
  );
  // The row is deleted with its message, so it proves that the message exists.
  const message = row ?? (await findMessage(tx.sql, chat, id));
  if (!message || message.id !== id) throw messageNotFound();

  const reactions: Reaction[] = JSON.parse(row?.reactions ?? '[]');
  const reaction = reactions.find((candidate) => candidate.emoji === emoji) ?? { emoji, users: [] };
  if (reaction.users.includes(user) === on) return;
  if (reaction.users.length === 0) reactions.push(reaction);
  if (
    on &&
    (reactions.length > MAX_EMOJIS_PER_MESSAGE || (row?.reactions.length ?? 0) > MAX_REACTIONS_LENGTH)
  ) {
    throw new RejectError(
      'too-many-reactions',
      `A message can have ${MAX_EMOJIS_PER_MESSAGE} different reactions, and 1 MB of them in all.`,
    );
  }
  reaction.users = on ? [...reaction.users, user] : reaction.users.filter((other) => other !== user);
  await saveReactions(
    tx.sql,
    chat,
    id,
    reactions.filter(({ users }) => users.length > 0),
  );
  announce(tx, { type: 'chat.react', chat, id, user, emoji, on });
}

export async function saveReactions(
  sql: Sql,
  chat: string,
  id: MessageId,
  reactions: Reaction[],
): Promise<void> {
  const json = JSON.stringify(reactions);
  await sql.run(
    `INSERT INTO tabpost_reactions (chat, position, id, size, reactions) VALUES (?, ?, ?, ?, ?)
     ON CONFLICT (chat, position) DO UPDATE SET size = excluded.size, reactions = excluded.reactions`,
    [chat, positionOfId(id) ?? 0, id, json.length, json],
  );
}
