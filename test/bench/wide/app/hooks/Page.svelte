<script>
import { useChat, useOutbox, useStatus, useView } from '../../../../../src/svelte/index.ts';
import { describeMessage, describeStatus, newest } from '../rows.ts';

const { client, id, todos } = $props();
const room = useChat(client, id);
const list = useView(client, todos, 'all');
const [status, entries] = [useStatus(client), useOutbox(client)];
</script>

<p>{describeStatus(status.current, entries.current)}</p>
<ul>{#each newest(room.messages) as message (message.key)}<li>{describeMessage(message)}</li>{/each}</ul>
<ol>{#each newest(list.value) as todo (todo.id)}<li>{todo.title}</li>{/each}</ol>
