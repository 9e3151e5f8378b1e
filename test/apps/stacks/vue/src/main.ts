import { createPinia } from 'pinia';
import { createApp, h } from 'vue';
import Room from './Room.vue';
import { useSession } from './session.ts';
import Todos from './Todos.vue';

createApp(() => [h(Room, { id: 'general' }), h(Todos)])
  .use(createPinia())
  .mount('#app');
useSession().user = { name: 'ann', token: 'of ann' };
