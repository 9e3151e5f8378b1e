export type App = import('../../../examples/next/lib/todos.ts').App;
export declare const todos: typeof import('../../../examples/next/lib/todos.ts').todos;
