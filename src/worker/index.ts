export type { ChatOperation, ChatPage, ChatSchema, ChatUpdate, IncomingMessage } from '../chat/protocol.ts';
export { startWorker } from '../chat/worker.ts';
export { defineList } from '../core/define-list.ts';
export { defineView } from '../core/define-view.ts';
export { type Failure, TabpostError } from '../protocol/errors.ts';
export type { Json } from '../protocol/json.ts';
export type { Schema } from '../protocol/schema.ts';
export type { Attempt, Cursor, Difference, Heads, Outcome, Update } from '../protocol/wire.ts';
export type { ServerSentEvent } from '../transports/http/event-parser.ts';
export { type LongPollingOptions, longPolling } from '../transports/http/long-polling.ts';
export { type HttpOutcome, type HttpReply, httpOutcome } from '../transports/http/outcome.ts';
export type { HeaderNames, HttpContext, HttpRequest } from '../transports/http/request.ts';
export { type ServerSentEventsOptions, serverSentEvents } from '../transports/http/server-sent-events.ts';
export type { SourceOptions } from '../transports/http/source.ts';
export {
  type HttpAttempt,
  type HttpOptions,
  httpTransport,
  type UpdateSource,
} from '../transports/http/transport.ts';
export { type RouteOptions, routeTransport } from '../transports/route.ts';
export type { Link, LinkHost, SignIns, Transport, Upload, UploadContext } from '../transports/transport.ts';
export { type WebSocketOptions, webSocketTransport } from '../transports/websocket.ts';
export type { WorkerOptions } from './options.ts';
export type { Plugin, PluginHooks, PluginHost } from './plugins.ts';
