/** Only type-checked: what comes back out of Vue's wrappers is still a client. */
import { defineStore } from 'pinia';
import type { Client, Json } from 'tabpost';
import { useChat } from 'tabpost/vue';
import { ref } from 'vue';
import { type App, todos } from './todos.ts';

declare const client: Client<App>;
export const held: Client<App> = ref(client).value;
const store = defineStore('held', { state: () => ({ client }) })();
const { chat } = useChat(() => store.client, 'general');
// @ts-expect-error
chat.value?.send({ text: 1 });

declare const untyped: Client;
const all = ref({
  chat: untyped.chat('general'),
  outbox: untyped.outbox,
  view: untyped.view(todos, 'mine'),
  handle: untyped.send('lane', 1),
}).value;
export const bodies: (Json | undefined)[] = [
  all.chat.messages[0]?.body,
  all.outbox.entries[0]?.payload,
  all.handle.result,
  all.view.value[0]?.title,
];
