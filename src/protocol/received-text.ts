/**
 * Updates are stored and passed to tabs as JSON, which is how they arrived. Keeping that text beside the parsed
 * updates spares the worker from writing it again, which takes longer than parsing it did.
 */

/** For less than this, writing it again costs nothing. */
const MIN_KEPT_LENGTH = 4096;
const LIST_KEY = '"updates":';

/** By the list's first update. */
const received = new WeakMap<object, { list: unknown[]; json: string }>();

/** As `JSON.parse`, but remembers the text of a list named `updates`, if all other lists are inside it. */
export function parseKeepingUpdates(text: string): unknown {
  const start = text.indexOf('[');
  if (text.length < MIN_KEPT_LENGTH || !text.endsWith(LIST_KEY, start)) return JSON.parse(text);
  const end = text.lastIndexOf(']') + 1;
  const json = text.slice(start, end);
  try {
    const list: object[] = JSON.parse(json);
    received.set(list[0] as object, { list, json });
    const envelope = `${text.slice(0, start)}[]${text.slice(end)}`;
    return JSON.parse(envelope, (_, value) => (Array.isArray(value) ? list : value));
  } catch {
    // Another list follows it, or it holds no update.
    return JSON.parse(text);
  }
}

/** As `JSON.stringify`. Lists that lead `items`, whole and in order, keep the text that they arrived as. */
export function stringifyReceived(items: object[]): string {
  const lists: string[] = [];
  let done = 0;
  while (done < items.length) {
    const run = received.get(items[done] as object);
    const isWhole = run?.list.every((update, index) => update === items[done + index]);
    lists.push(run && isWhole ? run.json : JSON.stringify(items.slice(done)));
    done += run && isWhole ? run.list.length : items.length;
  }
  return lists.length === 1 ? (lists[0] as string) : `[${lists.map((json) => json.slice(1, -1))}]`;
}
