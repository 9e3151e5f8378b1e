export declare const database: typeof import('./server.ts').database;
export declare const authenticate: typeof import('./server.ts').authenticate;
export declare const moderators: Set<string>;
export declare const messageId: string;
export declare const isSpam: (body: unknown) => boolean;
export declare const wakeReviewers: () => Promise<void>;
