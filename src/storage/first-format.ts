/** The first release stored one kind of record, the newest page of each chat. Today that is the view named `chat`. */
import type { StoredRecord } from '../core/view-record.ts';
import type { Database, Write } from './database.ts';
import { type Catalog, catalogKey, recordKey, VIEWS } from './view-cache.ts';

const VIEW = 'chat';
const RECORDS_AT_ONCE = 50;

/** The key and the stream of each record. */
export type FirstIndex = [key: string, stream: string][];

/** Copies the records, which are stored as of `at`. Returns the writes that finish the move, so it can be repeated. */
export async function moveFirstRecords(database: Database, index: FirstIndex, at: number): Promise<Write[]> {
  const catalog: Catalog = { version: 1, at, complete: false, records: [] };
  const copy = async ([key, stream]: FirstIndex[number]): Promise<Write> => {
    const page = await database.get<string>(VIEWS, key);
    const record: StoredRecord = { state: JSON.parse(page ?? ''), status: 'ready', streams: [stream] };
    catalog.records.push([key, { streams: [stream], length: page?.length ?? 0 }]);
    return [VIEWS, recordKey(VIEW, key), JSON.stringify(record)];
  };
  for (let start = 0; start < index.length; start += RECORDS_AT_ONCE) {
    const copies = await Promise.allSettled(index.slice(start, start + RECORDS_AT_ONCE).map(copy));
    // What can't be read, or has no room, is fetched again when it is opened.
    await database
      .commit(copies.flatMap((each) => ('value' in each ? [each.value] : [])))
      .catch(() => undefined);
  }
  // Strings sort before arrays, so this range is every key of the first format.
  return [
    [VIEWS, IDBKeyRange.bound('', [], false, true)],
    [VIEWS, catalogKey(VIEW), JSON.stringify(catalog)],
  ];
}
