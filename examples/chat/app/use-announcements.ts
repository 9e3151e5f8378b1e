import { useIncoming } from 'tabpost/react';
import { displayName, preview } from './format.ts';
import { useNotify } from './notices.tsx';
import { placeOf } from './place.ts';
import { href, navigate } from './route.ts';
import { useDemoClient } from './session.ts';

/** Tells of a new message in a chat that no tab shows. However many tabs are open, only one of them hears of it. */
export function useAnnouncements(): void {
  const client = useDemoClient();
  const notify = useNotify();

  useIncoming(client, ({ chat, message, live, watched }) => {
    if (!live || watched) return;
    const { kind, name, slug } = placeOf(client.account, chat);
    const title = displayName(message.from) + (kind === 'channel' ? ` in #${name}` : '');
    const text = preview(message.body.text, message.files);
    const url = href({ user: client.account, chat: slug });

    if (document.hasFocus() || globalThis.Notification?.permission !== 'granted') {
      notify({ title, text, href: url });
    } else {
      new Notification(title, { body: text, tag: url }).onclick = () => {
        window.focus();
        navigate(url);
      };
    }
  });
}
