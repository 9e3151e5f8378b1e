/** How the page and the server turn what people type into accounts and chat ids. */

export const GENERAL = 'general';
export const BOT = 'bot';
export const MAX_NAME_LENGTH = 40;
export const NAME_RULE = `A name has 1 to ${MAX_NAME_LENGTH} characters.`;

/** " Ann  LEE " and "ann lee" are one account. Returns nothing for a name that breaks `NAME_RULE`. */
export function cleanName(typed: unknown): string | undefined {
  const name = fold(typed);
  return name.length > 0 && name.length <= MAX_NAME_LENGTH ? name : undefined;
}

/** "#Book Club" is the channel `book-club`. */
export function channelId(typed: unknown): string | undefined {
  return cleanName(fold(typed).replace(/^[ #]+/, ''))?.replace(/[ :]/g, '-');
}

function fold(typed: unknown): string {
  if (typeof typed !== 'string') return '';
  // Invisible marks come along when a name is pasted. The joiners stay, because Persian and emoji need them.
  const visible = typed.replace(/(?![\s\u200c\u200d])[\p{Cc}\p{Cf}\p{Cs}]|\ufeff/gu, '');
  return visible.normalize('NFKC').toLowerCase().normalize('NFKC').replace(/\s+/g, ' ').trim();
}
