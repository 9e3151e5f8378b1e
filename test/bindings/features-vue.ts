import {
  useChat,
  useChatList,
  useDraft,
  useDrafts,
  useIncoming,
  useQuote,
  useStreamedText,
  useWatchChat,
} from 'tabpost/vue';
import { h, reactive, toRefs } from 'vue';

export default {
  props: ['client', 'id', 'onIncoming', 'onRender'],
  setup(props) {
    const { client, id } = toRefs(props);
    const { messages } = useChat(client, id);
    const draft = reactive(useDraft(client, id));
    const list = reactive(useChatList(client));
    const drafts = useDrafts(client);
    const text = useStreamedText(client, id, () => messages.value.at(-1));
    const quote = reactive(useQuote(client, id, draft));
    useIncoming(client, (incoming) => props.onIncoming(incoming));
    useWatchChat(client, id);
    return () => {
      props.onRender({
        list: { ...list },
        draft: { ...draft },
        drafts: drafts.value,
        text: text.value,
        quote: { ...quote },
      });
      return h('p');
    };
  },
};
