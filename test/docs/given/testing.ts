export declare const todos: typeof import('../../../examples/next/lib/todos.ts').todos;
export declare const todosModule: typeof import('../../../examples/next/lib/todos-module.ts').todosModule;
