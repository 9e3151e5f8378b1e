import { useChat, useClient, useOutbox, useStatus, useView } from 'tabpost/vue';
import { computed, h, reactive } from 'vue';
import { describeState, totals, worker } from './state.ts';

export default {
  props: ['account', 'id', 'getToken', 'onRender', 'given'],
  setup(props) {
    const own = useClient(
      () => props.account && { account: props.account, getToken: props.getToken, worker },
    );
    const client = computed(() => props.given ?? own.value);
    // It runs again for a new getToken, as a getter of a route does for any navigation.
    const id = () => ({ ...props }).id;
    const { chat, messages, status: chatStatus } = useChat(client, id);
    const { view, value, status: viewStatus } = useView(client, totals, id);
    const [status, entries] = [useStatus(client), useOutbox(client)];
    const refs = reactive({ client, status, entries, chat, chatStatus, messages, view, viewStatus, value });
    return () => {
      const state = { ...props, ...refs };
      props.onRender?.(state);
      return h('p', describeState(state));
    };
  },
};
