import type { Pool } from 'pg';
import type { ServerOptions, SyncServer } from 'tabpost/server';

export declare const database: Pool;
export declare const authenticate: ServerOptions['authenticate'];
export declare const sync: SyncServer;
