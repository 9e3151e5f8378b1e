/** Matching and reading by rule. This also runs in web pages, so it imports only types. */
import type { HttpRule, Rule, SocketRule } from './schema.ts';

const MAX_LEAVES = 2000;
const MAX_DEPTH = 12;

/** A request or a frame, taken apart. A locator such as `body.user.name` is a path through it. */
export interface Fields {
  body: unknown;
  /** By lower-case name. */
  header?: Record<string, string>;
  query?: Record<string, string>;
  path?: Record<string, string>;
}

export const isHttpRule = (rule: Rule): rule is HttpRule => rule.kind !== 'socket';
export const isSocketRule = (rule: Rule): rule is SocketRule => rule.kind === 'socket';

/** Returns the values of the pattern's `:name` parts. The URL may have more in its query than the pattern. */
export function matchUrl(pattern: string, url: URL): Record<string, string> | undefined {
  if (!pattern.startsWith(`${url.origin}/`) || url.username || url.password) return undefined;
  const wanted = new URL(pattern);
  const [wantedParts, parts] = [pathParts(wanted), pathParts(url)];
  if (wantedParts.length !== parts.length) return undefined;
  for (const [name, value] of wanted.searchParams) {
    // Servers differ on which of two values counts.
    if (url.searchParams.getAll(name).join('\n') !== value) return undefined;
  }
  const values: Record<string, string> = {};
  for (const [index, part] of parts.entries()) {
    const want = wantedParts[index] as string;
    // Some servers decode a part before they route, and would then leave the rule's path.
    const climbs = /(^|%2f|%5c)(\.|%2e){2}($|%2f|%5c|;)/i.test(part);
    if (want.startsWith(':') && part && !climbs) values[want.slice(1)] = part;
    else if (want !== part) return undefined;
  }
  return values;
}

/**
 * The pattern with a `:name` in place of the one word by which `url` differs from it, if there is just one. The
 * last word usually says what is done, so it counts only inside a collection, as in `/boards/news`.
 */
export function widen(pattern: string, url: URL): string | undefined {
  const wanted = new URL(pattern);
  const parts = pathParts(wanted);
  for (let index = 1; index < parts.length; index++) {
    if (index === parts.length - 1 && !parts[index - 1]?.endsWith('s')) break;
    const wider = wanted.origin + parts.with(index, `:word${index}`).join('/') + wanted.search;
    if (!parts[index]?.startsWith(':') && matchUrl(wider, url)) return wider;
  }
  return undefined;
}

function pathParts({ pathname }: URL): string[] {
  return pathname.replace(/\/$/, '').split('/');
}

/** The text at a locator. A number or a boolean counts as its text, anything else as absent. -1 is a list's last. */
export function read(fields: Fields, locator: string | undefined): string | undefined {
  if (!locator) return undefined;
  let value: unknown = fields;
  let rest = locator.startsWith('header.') ? locator.toLowerCase() : locator;
  while (rest) {
    if (typeof value !== 'object' || value === null) return undefined;
    // A key may itself contain dots.
    const key = Object.hasOwn(value, rest) ? rest : (rest.split('.', 1)[0] as string);
    if (key === '-1' && Array.isArray(value)) value = value.at(-1);
    else value = Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
    rest = rest.slice(key.length + 1);
  }
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}

export function holds(fields: Fields, when: Rule['when'] = {}): boolean {
  return Object.entries(when).every(([locator, wanted]) =>
    [wanted].flat().some((value) => read(fields, locator) === String(value)),
  );
}

export interface Leaf {
  locator: string;
  /** The last key of the locator. */
  key: string;
  value: string;
}

/** The texts and numbers in `fields`, shallowest first. Of a long history it is the end that counts. */
export function leaves(fields: Fields): Leaf[] {
  const found: Leaf[] = [];
  let level = Object.entries(fields).map(([key, value]) => ({ locator: key, key, value: value as unknown }));
  for (let depth = 0; depth < MAX_DEPTH && level.length > 0; depth++) {
    level = level.slice(-MAX_LEAVES).flatMap(({ locator, key, value }) => {
      if (typeof value === 'string' || typeof value === 'number' || value === true)
        found.push({ locator, key, value: `${value}` });
      if (typeof value !== 'object' || value === null) return [];
      return Object.entries(value).map(([key, value]) => ({ locator: `${locator}.${key}`, key, value }));
    });
  }
  return found;
}

/** JSON if it is an object or a list, whatever type the app has declared. Otherwise the text itself. */
export function parseBody(text: string): unknown {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Socket.IO puts a packet type, a namespace and an acknowledgement number before its JSON. */
export function parseFrame(data: string): Fields & { ack?: string } {
  const [prefix = '', namespace = '', ack] = /^4[23](\/[^,]*,)?(\d*)(?=\[)/.exec(data) ?? [];
  return { body: parseBody(data.slice(prefix.length)), ack: ack ? `43${namespace}${ack}[` : undefined };
}

export function matchesFrame({ url: pattern, when }: SocketRule, url: URL, fields: Fields): boolean {
  return matchUrl(pattern, url) !== undefined && holds(fields, when);
}
