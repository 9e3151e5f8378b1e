/** Stands in for a language model: it answers from the to-do list, a word at a time. */
import { setTimeout } from 'node:timers/promises';

const WORD_MS = 120;

export async function* answer(question: string, open: string[], signal: AbortSignal): AsyncIterable<string> {
  const list = open.length > 0 ? `Still to do: ${open.join(', ')}.` : 'You have nothing left to do.';
  const text = `You wrote “${question}”. ${list} Reload or open another tab while I type, and I carry on from the same word.`;
  for (const word of text.split(/(?= )/)) yield await setTimeout(WORD_MS, word, { signal });
}
