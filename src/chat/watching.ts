/** A visible tab holds a Web Lock for each chat that it shows. The browser releases it however the tab ends. */

interface Watcher {
  readonly account: string;
}

/** Quoted, so that no account's prefix is the start of another's. */
const prefixOf = ({ account }: Watcher) => `tabpost-watch:${JSON.stringify(account)}:`;

/** Says that this tab shows the chat, until the returned function is called. It counts while the tab is visible. */
export function watchChat(client: Watcher, chat: string): () => void {
  if (typeof document === 'undefined') return () => undefined;
  let release: (() => void) | undefined;
  const hold = (isShown: boolean) => {
    release?.();
    if (!isShown) return;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    navigator.locks
      ?.request(prefixOf(client) + chat, { mode: 'shared' }, () => released)
      .catch(() => undefined);
  };
  const follow = () => hold(!document.hidden);
  follow();
  document.addEventListener('visibilitychange', follow);
  return () => {
    document.removeEventListener('visibilitychange', follow);
    hold(false);
  };
}

export async function isWatched(client: Watcher, chat: string): Promise<boolean> {
  return (await watchedChats(client)).has(chat);
}

export async function watchedChats(client: Watcher): Promise<Set<string>> {
  const prefix = prefixOf(client);
  const { held = [] } = (await navigator.locks?.query?.().catch(() => undefined)) ?? {};
  return new Set(held.flatMap(({ name }) => (name?.startsWith(prefix) ? [name.slice(prefix.length)] : [])));
}
