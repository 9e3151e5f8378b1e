/** A stand-in for signing in, for trying things out only: the address names the user, and the token is that name. */
import { cleanName, NAME_RULE } from '../chat/shared/names.ts';

/** From `?user=`. A name that can't be used is reported in place of the page. */
export function userOfPage(): string {
  const user = cleanName(new URLSearchParams(location.search).get('user')?.trim() || 'ann');
  if (user) return user;
  document.body.textContent = `Change the user in the address. ${NAME_RULE}`;
  throw new Error(NAME_RULE);
}

/** A header takes only ASCII. */
export const tokenOf = encodeURIComponent;

/** Look up your session here. */
export function userOfToken(token: unknown): string | undefined {
  try {
    return typeof token === 'string' ? cleanName(decodeURIComponent(token)) : undefined;
  } catch {
    return undefined;
  }
}
