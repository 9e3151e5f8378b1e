/** The address bar is the route: `?user=ann&chat=general`, or `chat=@bob` for a direct chat. */
import { type MouseEvent, useSyncExternalStore } from 'react';

export interface Route {
  user?: string;
  chat?: string;
}

function subscribe(listener: () => void): () => void {
  addEventListener('popstate', listener);
  return () => removeEventListener('popstate', listener);
}

export function useRoute(): Route {
  return Object.fromEntries(new URLSearchParams(useSyncExternalStore(subscribe, () => location.search)));
}

export function href(route: Route): string {
  const query = new URLSearchParams(Object.entries(route)).toString().replaceAll('%40', '@');
  return query ? `/?${query}` : '/';
}

export function navigate(url: string): void {
  history.pushState(null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** For a link's `onClick`. A click with a modifier is left to the browser, which opens a tab. */
export function followLink(event: MouseEvent<HTMLAnchorElement>): void {
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(event.currentTarget.href);
}
