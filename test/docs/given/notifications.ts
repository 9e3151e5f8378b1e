export declare const client: typeof import('./chat.ts').client;
