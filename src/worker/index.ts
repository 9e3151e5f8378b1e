export { type Failure, TabpostError } from '../protocol/errors.ts';
export type { Json } from '../protocol/json.ts';
export type { Attempt, Cursor, Difference, Heads, Outcome, Update } from '../protocol/wire.ts';
export type { Link, LinkHost, Transport, Upload, UploadContext } from '../transports/transport.ts';
export { type WebSocketOptions, webSocketTransport } from '../transports/websocket.ts';
export type { Plugin, PluginHooks, WorkerOptions } from './options.ts';
export { startWorker } from './start-worker.ts';
