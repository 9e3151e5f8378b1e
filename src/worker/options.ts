import type { AnyView } from '../core/view.ts';
import type { Transport, Upload } from '../transports/transport.ts';
import type { Plugin } from './plugins.ts';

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
