import type { ChatModule, Credentials, Transaction } from 'tabpost/server';
import { cleanName, GENERAL } from '../shared/names.ts';

/**
 * FOR THE DEMO ONLY: anyone can claim any name. A real app looks up a session here.
 *
 * The token is the name. An `<img>` can't send a token, and one browser may have several people signed in, so
 * a download names its account, and counts only if the browser has that account's cookie.
 */
export function claimedAccount({ token, request }: Credentials): string | undefined {
  if (token !== undefined) return cleanName(new URLSearchParams(token).get('user'));
  const account = cleanName(new URLSearchParams(request.url?.split('?')[1]).get('account'));
  const cookies = request.headers.cookie?.split(/;\s*/) ?? [];
  return account && cookies.includes(`user.${encodeURIComponent(account)}=1`) ? account : undefined;
}

/** A new account starts out in the shared channel. */
export async function register(tx: Transaction, chat: ChatModule, account: string): Promise<void> {
  const added = await tx.sql.run('INSERT INTO people (name) VALUES (?) ON CONFLICT DO NOTHING', [account]);
  if (added) await chat.join(tx, GENERAL, account);
}
