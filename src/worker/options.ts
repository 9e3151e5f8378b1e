import type { AnyView } from '../core/view.ts';
import type { Schema } from '../protocol/schema.ts';
import type { Transport, Upload } from '../transports/transport.ts';
import type { Plugin } from './plugins.ts';

export interface WorkerOptions<S extends Schema = Schema> {
  transport: Transport<S>;
  /** Every view that a page opens. Each `load` has the types of its own queries. */
  views?: readonly Omit<AnyView, 'load'>[];
  /** Needed to send files. See `tabpost/tus`. */
  upload?: Upload;
  /** Tells one deploy from the next. Defaults to the script's URL, which bundlers change with its content. */
  build?: string;
  /** By the name that `client.callPlugin()` uses. */
  plugins?: Record<string, Plugin>;
}
