import { createElement } from 'react';
import {
  useChat,
  useChatList,
  useDraft,
  useDrafts,
  useIncoming,
  useQuote,
  useStreamedText,
  useWatchChat,
} from 'tabpost/react';

export default function Features({ client, id, onIncoming, onRender }) {
  const last = useChat(client, id).messages.at(-1);
  const draft = useDraft(client, id);
  useIncoming(client, onIncoming);
  useWatchChat(client, id);
  onRender({
    list: useChatList(client),
    draft,
    drafts: useDrafts(client),
    text: useStreamedText(client, id, last),
    quote: useQuote(client, id, draft),
  });
  return createElement('p');
}
