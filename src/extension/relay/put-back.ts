import type { Part } from '../messages.ts';
import { follow } from './dom.ts';
import { fieldOf, isPassword } from './fields.ts';
import type { Presses } from './presses.ts';

const isUsable = (field: HTMLElement | null | undefined): field is HTMLElement =>
  !!field && fieldOf(field) === field && !isPassword(field) && field.checkVisibility();

/** Puts each part in its field. If the message's own is gone, it takes the likeliest. Returns whether it did. */
export function putBack(parts: Part[], presses: Presses): boolean {
  const placed = parts.map((part) => ({ ...part, field: follow(part.path) }));
  const main = placed.filter(({ isMain }) => isMain);
  const spare = [presses.lastField, ...document.querySelectorAll<HTMLElement>('textarea, [contenteditable]')];
  const messages = main.every(({ field }) => isUsable(field))
    ? main
    : [{ text: main.map(({ text }) => text).join('\n\n'), field: spare.find(isUsable) }];
  if (!isUsable(messages[0]?.field)) return false;
  for (const { field, text } of [...placed.filter(({ isMain }) => !isMain), ...messages]) {
    if (!isUsable(field)) continue;
    presses.rescue(field);
    type(field, text);
  }
  return true;
}

/** By editing commands, which every framework and editor takes as typing, and which can be undone. */
function type(field: HTMLElement, text: string): void {
  const { ownerDocument } = field;
  field.focus();
  ownerDocument.execCommand('selectAll');
  ownerDocument.execCommand('insertText', false, text);
  field.scrollIntoView({ block: 'nearest' });
}
