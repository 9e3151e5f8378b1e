import { figure, printTable } from '../harness/print.ts';

/** Single runs vary, so a figure is marked only if it is this far past its share, in proportion and in itself. */
const TOLERANCE = 1.5;
const NOISE = 3;

function describeGrowth({ field, growth, values }, sizes: number[]) {
  const [small, large] = values.slice(-2);
  if (values.length < sizes.length || field === 'longestTaskMs' || small === 0) return ['', ''];
  const share = growth === 'flat' ? 1 : sizes.at(-1) / sizes.at(-2);
  return [
    `${figure(large / small)}x`,
    `${large > small * share * TOLERANCE + NOISE ? 'OVER ' : ''}${figure(share)}x`,
  ];
}

function printScenario(name: string, { unit, sizes, rows }) {
  const lines = rows
    .filter(({ field, values }) => field !== 'longestTaskMs' || values.some((ms) => ms > 0))
    .map((row) => {
      const cell = (value) => (row.field === 'longestTaskMs' && value === 0 ? '<50' : figure(value));
      return [
        row.step,
        row.field,
        ...sizes.map((_, i) => cell(row.values[i])),
        ...describeGrowth(row, sizes),
      ];
    });
  printTable([`${name}: ${unit}`, '', ...sizes.map(figure), 'growth', 'its job'], lines, 2);
}

function flatten(value, path: string[] = []) {
  if (typeof value !== 'object') return [[path.join(' '), typeof value === 'number' ? figure(value) : value]];
  return Object.entries(value ?? {}).flatMap(([name, inner]) => flatten(inner, [...path, name]));
}

export function printWide(results) {
  for (const [name, result] of Object.entries(results)) {
    if (result.figures) printTable([name, ''], flatten(result.figures), 1);
    if (result.rows?.length > 0) printScenario(name, result);
    if (result.error) console.log(`\n${name} failed: ${result.error}`);
  }
}
