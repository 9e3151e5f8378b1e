/** What a module is written against. The chat module imports nothing else of the server. */
export { after } from './awaitable.ts';
export { RejectError, RetryError } from './errors.ts';
export type * from './handlers.ts';
export { randomTag } from './random.ts';
export { type Sql, selectForPairs, type Table, type TableRow } from './sql/database.ts';
