/** Who is signed in on this browser. FOR THE DEMO ONLY: a real app has a session that its server can end. */
import { forgetStored, readStored, writeStored } from './stored.ts';

export function isSignedIn(account: string): boolean {
  return readStored(localStorage, account, 'signed-in') !== undefined;
}

export function noteSignIn(account: string): void {
  writeStored(localStorage, account, 'signed-in', 'yes');
  setCookie(account, '');
}

export function noteSignOut(account: string): void {
  forgetStored(account);
  setCookie(account, '; max-age=0');
}

/** Images and downloads can't send the token, so they go by a cookie. */
function setCookie(account: string, lifetime: string): void {
  // biome-ignore lint/suspicious/noDocumentCookie: it must be in place before the first image is requested
  document.cookie = `user.${encodeURIComponent(account)}=1; path=/; samesite=strict${lifetime}`;
}
