import type { Client } from 'tabpost';
import type { ServerOptions } from 'tabpost/server';

export declare const client: Client;
export declare const database: ServerOptions['database'];
export declare const accountOfCookie: (cookie: string | undefined) => Promise<string | undefined>;
export declare const session: { userId: string; token: string; renewToken(): Promise<string> };
export declare const signInBanner: HTMLElement;
