import { defineList } from '../../../../src/client/index.ts';

export const todos = defineList({
  name: 'todos',
  version: 1,
  keyOf: (data) => (data.type === 'todo' ? 'all' : undefined),
  idOf: (todo) => todo.id,
  apply: (_last, todo) => todo,
});
