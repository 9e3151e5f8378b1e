let offset = -Infinity;

/** The wall clock, except that it never runs backwards. It does jump forwards, as it must after sleep. */
export function now(): number {
  const elapsed = performance.now();
  offset = Math.max(offset, Date.now() - elapsed);
  return Math.floor(elapsed + offset);
}
