import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const dirs = new Set<string>();

/** It is removed at the latest when the process exits, so an interrupted run leaves no large files. */
export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), 'tabpost-bench-'));
  dirs.add(dir);
  return dir;
}

export function removeDir(dir: string) {
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  dirs.delete(dir);
}

process.on('exit', () => dirs.forEach(removeDir));
