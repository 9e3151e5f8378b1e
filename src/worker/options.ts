import type { FeedItem } from '../core/feed.ts';
import type { OutboxChanges } from '../core/outbox.ts';
import type { AnyView } from '../core/view.ts';
import type { Transport, Upload } from '../transports/transport.ts';
import type { Owner } from './owner.ts';

export interface WorkerOptions {
  transport: Transport;
  /** Every view that a page opens. */
  views?: readonly AnyView[];
  /** Needed to send files. See `tabpost/tus`. */
  upload?: Upload;
  /** Tells one deploy from the next. Defaults to the script's URL, which bundlers change with its content. */
  build?: string;
  /** By the name that `client.callPlugin()` uses. */
  plugins?: Record<string, Plugin>;
}

/** Runs inside each owner, with access to all of it. `tabpost/inspect` is one. */
export type Plugin = (owner: Owner) => PluginHooks;

export interface PluginHooks {
  /** Stands between the worker and `Transport.open`. */
  wrapOpen?(open: Transport['open']): Transport['open'];
  wrapUpload?(upload: Upload): Upload;
  /** Runs after each transaction, with what it stored. */
  committed?(changes: OutboxChanges, items: FeedItem[]): void;
  call?(request: unknown, tab: string): unknown;
}
