import { LinkifyIt } from 'linkify-it';
import type { ReactNode } from 'react';

const linkify = new LinkifyIt();

/** The text as it was written, with its web addresses as links. */
export function LinkedText({ text }: { text: string }) {
  const parts: ReactNode[] = [];
  let end = 0;
  for (const { schema, index, lastIndex, raw } of linkify.match(text) ?? []) {
    if (schema !== 'http:' && schema !== 'https:') continue;
    parts.push(
      text.slice(end, index),
      <a key={index} href={raw} target="_blank" rel="noreferrer">
        {raw}
      </a>,
    );
    end = lastIndex;
  }
  return [...parts, text.slice(end)];
}
