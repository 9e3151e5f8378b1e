export function getOrCreate<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

export function first<T>(items: Iterable<T>, count: number): T[] {
  const taken: T[] = [];
  for (const item of items) if (taken.push(item) === count) break;
  return taken;
}

/** Splits items into runs of at most `maxCount` items and `maxSize` in all. An item over `maxSize` gets its own run. */
export function chunk<T>(
  items: Iterable<T>,
  maxCount: number,
  maxSize: number,
  sizeOf: (item: T) => number,
): T[][] {
  const runs: T[][] = [];
  let run: T[] | undefined;
  let size = 0;
  for (const item of items) {
    const itemSize = sizeOf(item);
    if (!run || run.length === maxCount || size + itemSize > maxSize) {
      run = [];
      runs.push(run);
      size = 0;
    }
    run.push(item);
    size += itemSize;
  }
  return runs;
}
