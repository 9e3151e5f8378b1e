/** The address bar is the route: `?user=ann&chat=general`, or `chat=@bob` for a direct chat. */
import { type MouseEvent, useSyncExternalStore } from 'react';
import { cleanName } from '../shared/names.ts';
import { isSignedIn, noteSignIn } from './accounts.ts';

export interface Route {
  user?: string;
  chat?: string;
}

/** The `history.state` of an address that has been opened before. */
const VISITED = 'visited';

export function addressedAccount(): string | undefined {
  return cleanName(new URLSearchParams(location.search).get('user'));
}

/** An address signs in only when it is first opened. So Back, Forward and a reload never undo a sign-out. */
export function visit(): void {
  const account = addressedAccount();
  if (!account) return;
  if (history.state === VISITED && !isSignedIn(account)) {
    history.replaceState(null, '', href({}));
  } else {
    noteSignIn(account);
    history.replaceState(VISITED, '');
  }
}

function subscribe(listener: () => void): () => void {
  const arrive = () => {
    visit();
    listener();
  };
  const ended = new AbortController();
  for (const type of ['popstate', 'pageshow']) addEventListener(type, arrive, { signal: ended.signal });
  return () => ended.abort();
}

export function useRoute(): Route {
  return Object.fromEntries(new URLSearchParams(useSyncExternalStore(subscribe, () => location.search)));
}

export function href(route: Route): string {
  const query = new URLSearchParams(Object.entries(route)).toString().replaceAll('%40', '@');
  return query ? `/?${query}` : '/';
}

export function navigate(url: string): void {
  if (new URL(url, location.href).href === location.href) return;
  history.pushState(null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** For a link's `onClick`. A click with a modifier is left to the browser, which opens a tab. */
export function followLink(event: MouseEvent<HTMLAnchorElement>): void {
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(event.currentTarget.href);
}
