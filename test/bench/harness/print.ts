import { execFileSync } from 'node:child_process';
import { arch, availableParallelism, cpus, loadavg, totalmem, type } from 'node:os';
import { chromiumPath } from '../../support/browser.ts';

export function figure(value: number | undefined) {
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value?.toLocaleString('en', digits) ?? '';
}

/** The first `textColumns` are aligned left, and the rest right. */
export function printTable(header: string[], rows: unknown[][], textColumns: number) {
  const lines = [header, ...rows].map((row) => row.map(String));
  const widths = header.map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  const pad = (cell, column) =>
    column < textColumns ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  console.log(`\n${lines.map((line) => line.map(pad).join('  ').trimEnd()).join('\n')}`);
}

export function printHardware() {
  const browser = execFileSync(chromiumPath(), ['--version'], { encoding: 'utf8', stdio: 'pipe' }).trim();
  const model = cpus()[0]?.model.replace('unknown', '');
  const cores = [availableParallelism(), arch(), 'cores', model && `(${model})`].filter(Boolean).join(' ');
  const memory = `${Math.round(totalmem() / 2 ** 30)} GB`;
  console.log(
    `\n${type()}, ${cores}, ${memory}, load ${loadavg()[0].toFixed(1)}. Node ${process.versions.node}. ${browser}.`,
  );
}
