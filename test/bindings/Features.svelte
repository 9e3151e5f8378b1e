<script>
import {
  useChat,
  useChatList,
  useDraft,
  useDrafts,
  useIncoming,
  useQuote,
  useStreamedText,
  useWatchChat,
} from 'tabpost/svelte';

const props = $props();
const client = () => props.client;
const id = () => props.id;
const room = useChat(client, id);
const draft = useDraft(client, id);
const list = useChatList(client);
const drafts = useDrafts(client);
const text = useStreamedText(client, id, () => room.messages.at(-1));
const quote = useQuote(client, id, draft);
useIncoming(client, (incoming) => props.onIncoming(incoming));
useWatchChat(client, id);

const report = () =>
  props.onRender({
    list: { ...list },
    draft: { ...draft },
    drafts: drafts.current,
    text: text.current,
    quote: { ...quote },
  });
</script>

<p>{report()}</p>
