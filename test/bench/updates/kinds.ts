/** Each kind of update, as the `n`th of a run in a chat of `members`. The views show what they have taken. */
import { defineList, defineView } from '../../../src/client/index.ts';

export const PAGE = 500;
const chat = 'room';
const message = (id) => ({ id, position: id, from: 'bob', sentAt: id, body: { text: `Message ${id}` } });
export const newMessage = (id) => ({ type: 'chat.message', chat, message: message(id) });
export const history = () => ({
  messages: Array.from({ length: PAGE }, (_, n) => message(n + 1)),
  more: false,
});

const reaction = (id, user, on) => ({ type: 'chat.react', chat, id, user: `user${user}`, emoji: '+', on });
const round = (n, size) => Math.floor(n / size);

export const KINDS = {
  messages: (n) => newMessage(PAGE + 1 + n),
  edits: (n) => ({ type: 'chat.edit', chat, id: 1 + (n % PAGE), body: { text: `Edit ${n}` }, editedAt: n }),
  'messages and their deletes': (n) =>
    n % 2 ? { type: 'chat.delete', chat, id: PAGE + n } : newMessage(PAGE + 1 + n),
  'read marks': (n, members) => ({
    type: 'chat.read',
    chat,
    user: `user${n % members}`,
    position: 1 + round(n, members),
  }),
  'reactions to one message': (n, members) => reaction(PAGE, n % members, round(n, members) % 2 === 0),
  'reactions to every message': (n, members) => reaction(1 + (n % PAGE), round(n, PAGE) % members, true),
  'changes to a list with an item for each member': (n, members) => ({ list: 'all', id: n % members, n }),
  'a counter': () => ({ counter: 'all' }),
};

export const list = defineList({
  name: 'list',
  version: 1,
  keyOf: (data) => data.list,
  idOf: (data) => data.id,
  apply: (_, item) => item,
});

export const counter = defineView({
  name: 'counter',
  version: 1,
  keyOf: (data) => data.counter,
  initial: () => 0,
  apply: (count) => count + 1,
});
