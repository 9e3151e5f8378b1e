export type Body = import('./chat.ts').Body;
export declare const client: typeof import('./chat.ts').client;
export declare const askModel: (question: unknown, signal: AbortSignal) => AsyncIterable<string>;
