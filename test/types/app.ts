/** One declaration, of interfaces as apps write them. `npm run typecheck` runs the files of this folder. */
export interface Todo {
  id: number;
  title: string;
}

export interface Add {
  type: 'add';
  title: string;
}

export interface Remove {
  type: 'remove';
  id: number;
}

export type Change = { type: 'added'; todo: Todo } | { type: 'removed'; id: number };

export interface Listing {
  type: 'list';
  todos: Todo[];
}

export interface App {
  operation: Add | Remove;
  results: { add: Todo; remove: null };
  update: Change;
  snapshot: Listing;
  queries: { search: { params: { text: string }; result: Todo[] }; count: { result: number } };
  signal: { type: 'typing'; list: string };
}
