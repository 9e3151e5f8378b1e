import type { Client } from 'tabpost';

export declare const client: Client;
export declare const inspect: typeof import('tabpost/inspect').inspect;
