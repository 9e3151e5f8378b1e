import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Pool } from 'pg';
import type { ChatModule, Cursor, ServerOptions, SyncServer } from 'tabpost/server';

export declare const createSyncServer: typeof import('tabpost/server').createSyncServer;
export declare const pg: typeof import('pg');
export declare const database: Pool;
export declare const authenticate: ServerOptions['authenticate'];
export declare const chat: ChatModule;
export declare const sync: SyncServer;
export declare const http: Server;
export declare const request: IncomingMessage;
export declare const response: ServerResponse;
export declare const account: string;
export declare const amount: number;
export declare const cursor: Cursor | undefined;
