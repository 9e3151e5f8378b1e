<script>
import { useChat, useClient, useOutbox, useStatus, useView } from 'tabpost/svelte';
import { describeState, totals, worker } from './state.ts';

const { account, id, getToken, onRender, given } = $props();
const own = useClient(() => account && { account, getToken, worker });
const client = () => given ?? own.current;
const room = useChat(client, () => id);
const total = useView(client, totals, () => id);
const status = useStatus(client);
const outbox = useOutbox(client);

function text() {
  const state = {
    ...room,
    ...total,
    account,
    id,
    client: client(),
    status: status.current,
    entries: outbox.current,
    chatStatus: room.status,
    viewStatus: total.status,
  };
  onRender?.(state);
  return describeState(state);
}
</script>

<p>{text()}</p>
