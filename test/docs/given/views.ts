import type { Client } from 'tabpost';

export declare const client: Client;
