import { figure, printTable } from '../harness/print.ts';
import { KEYS } from './keys.ts';

/** How far `confirm100` may be over a bare WebSocket. */
const BARE_MARGIN = 1.05;

function verdict(key: string, { ours, ratio, bare }) {
  if (ratio === undefined || !KEYS[key].goal) return '';
  return ratio >= KEYS[key].goal && ours <= (bare ?? Infinity) * BARE_MARGIN ? 'met' : 'missed';
}

export function printComparison(results) {
  const rows = Object.entries(results).map(([key, result]) => {
    const { work, peerName, goal = '' } = KEYS[key];
    const figures = [result.ours, result.peer, result.floor, result.ratio].map(figure);
    const goals = result.bare ? `${goal}, and ${figure(result.bare * BARE_MARGIN)} ms` : goal;
    return [key, work, peerName, ...figures, goals, verdict(key, result)];
  });
  printTable(['key', 'work', 'against', 'ours, ms', 'peer, ms', 'floor, ms', 'ratio', 'goal', ''], rows, 3);

  const details = Object.entries(results).flatMap(([key, result]) =>
    Object.entries(result.details ?? {}).map(([name, { ms, min, max, runs, ...rest }]) => {
      const others = Object.entries(rest).map(([field, value]) => `${field} ${figure(value)}`);
      return [key, name, ...[ms, min, max, runs].map(figure), others.join(', ')];
    }),
  );
  if (details.length > 0)
    printTable(['key', 'contender', 'median, ms', 'min', 'max', 'runs', 'also, ms'], details, 2);
}
