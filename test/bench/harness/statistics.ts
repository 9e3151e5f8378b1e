export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of each field, over samples that have the same fields. */
export function medians(samples: Record<string, number>[]) {
  const names = Object.keys(samples[0]);
  return Object.fromEntries(names.map((name) => [name, median(samples.map((sample) => sample[name]))]));
}

export function rounded(value: number) {
  return Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4));
}
