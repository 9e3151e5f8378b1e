import type { Client } from 'tabpost';

export declare const client: Client;
export declare const reloadButton: HTMLButtonElement;
