import type { SyncServer } from 'tabpost/server';

export declare const sync: SyncServer;
