/** Puts the credentials that a site's pages now use in place of those that an entry was written with. */
import type { Tokens } from '../messages.ts';
import type { Captured } from '../payload.ts';
import { isCsrfName } from '../rules/secrets.ts';

const MAX_TOKENS = 100;

export const isCsrfLocator = (locator: string): boolean => isCsrfName(locator.replace(/^\w+\./, ''));

/** The latest credentials that a page had for each origin. They are only ever in memory. */
export class SeenTokens {
  readonly #byOrigin = new Map<string, Map<string, { value: string; at: number }>>();

  /** Returns whether any is new, or was last seen before `since`. */
  note(origin: string, tokens: Tokens, since: number): boolean {
    const known = this.#byOrigin.get(origin) ?? new Map();
    this.#byOrigin.set(origin, known);
    let isNews = false;
    for (const [locator, value] of Object.entries(tokens)) {
      const last = known.get(locator);
      if (!last && known.size >= MAX_TOKENS) continue;
      isNews ||= last?.value !== value || last.at < since;
      known.set(locator, { value, at: Date.now() });
    }
    return isNews;
  }

  /** Those seen after `since`. A page's `<meta>` token stands in for any CSRF token in `wanted` that wasn't. */
  latest(url: string, since: number, wanted: Tokens = {}): Tokens {
    const fresh = [...(this.#byOrigin.get(new URL(url).origin) ?? [])].filter(([, { at }]) => at >= since);
    const { 'meta.csrf': meta, ...tokens } = Object.fromEntries(
      fresh.map(([locator, { value }]) => [locator, value]),
    );
    for (const locator of Object.keys(wanted).filter(isCsrfLocator)) if (meta) tokens[locator] ??= meta;
    return tokens;
  }
}

/** A request's address and headers with `tokens` in them. */
export function withTokens(
  { url, headers }: Pick<Captured, 'url' | 'headers'>,
  tokens: Tokens,
): [URL, Headers] {
  const [address, renewed] = [new URL(url), new Headers(headers)];
  for (const [locator, value] of Object.entries(tokens)) {
    const [, place, name = ''] = /^(\w+)\.(.*)/.exec(locator) ?? [];
    if (place === 'header') renewed.set(name, value);
    else if (place === 'query') address.searchParams.set(name, value);
  }
  return [address, renewed];
}

/** Leaves every other byte as it was. The result is a Blob, since for text the browser would add a Content-Type. */
export async function bodyWithTokens(
  stored: string | Blob,
  type = '',
  old: Tokens,
  fresh: Tokens,
): Promise<Blob> {
  const spellings = /urlencoded/i.test(type)
    ? [(token: string) => new URLSearchParams({ '': token }).toString().slice(1), encodeURIComponent]
    : [(token: string) => token, (token: string) => JSON.stringify(token).slice(1, -1)];
  let body = new Blob([stored]);
  for (const [locator, value] of Object.entries(fresh)) {
    const stale = locator.startsWith('body.') && old[locator];
    if (!stale) continue;
    // One character for each byte, so that an index is an offset.
    const text = new TextDecoder('latin1').decode(await body.arrayBuffer());
    // After its name, since the message may quote it.
    const from = Math.max(0, text.indexOf(locator.slice('body.'.length)));
    const spell = spellings.find((each) => text.includes(each(stale), from));
    if (!spell) continue;
    const at = text.indexOf(spell(stale), from);
    body = new Blob([body.slice(0, at), spell(value), body.slice(at + spell(stale).length)]);
  }
  return body;
}
