/** A streamed message only grows, has no hole or repeat, and ends the way that it says. */
import { select } from '../servers/sync-backend.ts';
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';

const STREAMING = `SELECT id, length, json_extract(message, '$.body.mark') AS mark
  FROM tabpost_streaming JOIN tabpost_messages USING (chat, position)`;

/** Follows the streamed messages of one chat, as the components of a page would. */
export class TextWatch {
  readonly #tab: Tab;
  readonly #chat;
  /** By message. `stop` is present while it is streaming. */
  readonly #shown = new Map<string, { text: string; stop?: () => void }>();

  constructor(tab: Tab, chat) {
    this.#tab = tab;
    this.#chat = chat;
  }

  /** Call at every notification of the chat. */
  readonly check = (): void => {
    const messages = this.#chat.messages.filter(({ progress }) => progress);
    for (const [id, { stop }] of this.#shown) {
      if (messages.some((message) => message.id === id)) continue;
      stop?.();
      this.#shown.delete(id);
    }
    for (const message of messages) this.#show(message);
  };

  /** Once the faults have ended: a text that has less than the server has stored, if there is one. */
  findDisagreement(): string | undefined {
    for (const { id, length, mark } of select(STREAMING)) {
      const text = this.#shown.get(id)?.text;
      if (text !== undefined && text.length !== length)
        return `shows ${text.length} of ${length} characters of ${mark}`;
    }
  }

  #show(message): void {
    const { world, client, page } = this.#tab;
    const { id, body, progress, editedAt } = message;
    const streamed = world.product.streamedText(client, this.#chat.id, message);
    const { text } = streamed;
    const shown = this.#shown.get(id) ?? { text: '' };
    const fail = (rule: string) =>
      world.fail(rule, `${page.name} shows ${body.mark} as "${text}" after "${shown.text}"`);
    if (text !== shown.text) world.trace?.(page.name, `shows ${body.mark} as ${progress} "${text}"`);
    if (!editedAt && !world.backend.bot.replies.get(body.mark).text.startsWith(text)) fail('wrong text');
    // A preview is not stored, so an end that only it has shown is gone with its owner.
    const isRewound =
      world.history.wasRewound || (world.hasPreviews && !shown.stop && progress === 'streaming');
    if (!editedAt && !isRewound && !text.startsWith(shown.text)) fail('text taken back');
    if (progress === 'streaming' && !text.isWellFormed()) fail('half a character');
    if (progress === 'streaming' && shown.text && text !== shown.text)
      world.count('state: streamed text grew');
    shown.text = text;
    this.#shown.set(id, shown);
    if (progress === 'streaming') {
      shown.stop ??= streamed.subscribe(this.check);
    } else {
      shown.stop?.();
      shown.stop = undefined;
    }
  }
}

/** Takes the update that ends a streamed message. */
export function checkEnding(world: World, { body, progress, editedAt }): void {
  const reply = world.backend.bot.replies.get(body.mark);
  if (editedAt) return;
  // A handler that holds the database for the whole lease looks like a dead writer.
  const mayHaveDied =
    reply.writer.dead || reply.writer.isClosing || world.counts.has('fault: handler is slow');
  const isTrue = {
    finished: reply.phase === 'returned' && body.text === reply.text,
    stopped: reply.stopAsked,
    broken: reply.phase === 'thrown' || mayHaveDied,
  };
  world.count(`state: streamed message ${progress}`);
  if (!isTrue[progress])
    world.fail(
      'false ending',
      `${body.mark} is ${progress} with "${body.text}", and its bot is ${reply.phase}`,
    );
}

/** Call when a stop is reported as sent. */
export function checkStopped(world: World, id: string): void {
  if (!world.history.wasRewound && select(STREAMING).some((row) => row.id === id))
    world.fail('false sent', `the stop of ${id} is reported as sent, and it goes on`);
}

/** Once the faults have ended: a message that should end by itself, or has text to store, if there is one. */
export function findUnended({ backend: { bot } }: World): string | undefined {
  const isAtRest = ({ mark, length }) => bot.isHeld(mark) && length === bot.replies.get(mark).text.length;
  const unended = select(STREAMING).find((row) => !isAtRest(row));
  return unended && `${unended.mark} is still streaming`;
}
