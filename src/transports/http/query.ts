import { TabpostError, toError } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { LinkHost } from '../transport.ts';
import { Deadline } from './deadline.ts';
import { TIMEOUT } from './outcome.ts';
import { DEFAULT_TIMEOUT_MS } from './sender.ts';
import type { HttpOptions } from './transport.ts';

/** Runs one of the app's `queries`, under a deadline. */
export async function runQuery(
  { queries = {}, timeoutMs = DEFAULT_TIMEOUT_MS }: HttpOptions,
  { account, token, signal }: LinkHost,
  name: string,
  params: Json,
): Promise<Json> {
  const query = Object.hasOwn(queries, name) && queries[name];
  if (!query) throw new TabpostError('unknown-query', `Add "${name}" to the queries of httpTransport.`);
  const deadline = new Deadline(signal, timeoutMs);
  try {
    return await deadline.race(async () =>
      query(params, { account, token: await token(), signal: deadline.signal }),
    );
  } catch (error) {
    throw deadline.signal.aborted ? toError(TIMEOUT) : error;
  } finally {
    deadline.end();
  }
}
