/** A scripted stand-in for a language model. A real app yields its model's tokens in place of `recite`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type ChatContext, type ChatModule, directChatId, type StoredMessage } from 'tabpost/server';
import { BOT } from '../shared/names.ts';
import { textOf } from './body.ts';

const WORD_MS = 45;

const GREETING = `I follow a script, but I write as a language model does: a word at a time.

Say "long" for a reply that leaves you time to reload, open another tab or press Stop. Say "break" and I will fail halfway.`;

const CHAPTERS = [
  'Open this chat in another tab while I write. It joins in the middle, and shows the same words as this one.',
  'Now reload. The text comes back whole and goes on from there, with no word missing and none repeated.',
  'Open the lab and go offline. I keep writing on the server, and you catch up when you return.',
  'Stop the server and start it again. This reply is then marked as broken, and keeps what I had written.',
  'Or press Stop, in any tab. However I end, the database keeps one row for all of this.',
];

const LONG = Array.from({ length: 40 }, (_, index) => `${index + 1}. ${CHAPTERS[index % CHAPTERS.length]}`);

const LAST_WORDS = 'Every reply ends, even one whose writer fails in the middle of a';

/** Begins the reply in the transaction that posts the question, so that a question is never left without one. */
export async function answerAsBot(chat: ChatModule, question: StoredMessage, tx: ChatContext): Promise<void> {
  if (tx.account === BOT || tx.chat !== directChatId(tx.account, BOT)) return;
  const reply = { from: BOT, body: { text: '' } };
  await chat.stream(tx, tx.chat, reply, ({ signal }) => recite(textOf(question.body), signal));
}

async function* recite(question: string, signal: AbortSignal): AsyncIterable<string> {
  const fails = /\bbreak\b/i.test(question);
  const script = fails ? LAST_WORDS : /\blong\b/i.test(question) ? LONG.join('\n\n') : GREETING;
  for (const word of script.split(/(?=\s)/)) yield await sleep(WORD_MS, word, { signal });
  if (fails) throw new Error('The bot was asked to break.');
}
