import type { Client } from 'tabpost';

export type Body = { text: string };
export declare const client: Client<{ body: Body }>;
