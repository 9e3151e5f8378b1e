/** Changes to the product's source, written so that they outlast a move to another file and a new layout. */

/**
 * Replaces `from`, which must occur exactly once in the bundled source, or in one `folder` of src. Spaces, line
 * breaks and trailing commas in it don't count. In `to`, `$&` stands for the replaced code.
 */
export type Patch = [from: string, to: string, folder?: string];

function toPattern(code: string): RegExp {
  const tokens = code.match(/\w+|\S/g).map((token) => {
    if (/\w/.test(token)) return `\\b${token}\\b`;
    return /[)\]}]/.test(token) ? `(?:,\\s*)?\\${token}` : `\\${token}`;
  });
  return new RegExp(tokens.join('\\s*'), 'g');
}

/** Applies patches to one file after another, and remembers where each matched. */
export class Patcher {
  readonly #patches: { from: string; to: string; folder: string; pattern: RegExp; files: string[] }[];

  constructor(patches: Patch[]) {
    this.#patches = patches.map(([from, to, folder = '']) => ({
      from,
      to,
      folder,
      pattern: toPattern(from),
      files: [],
    }));
  }

  apply(source: string, file: string): string {
    let patched = source;
    for (const { pattern, to, folder, files } of this.#patches) {
      if (!file.startsWith(folder)) continue;
      for (const _ of patched.matchAll(pattern)) files.push(file);
      patched = patched.replace(pattern, to);
    }
    return patched;
  }

  /** Call after the last file. */
  checkMatches(): void {
    const problems = this.#patches
      .filter(({ files }) => files.length !== 1)
      .map(
        ({ from, files }) => `\`${from}\` has ${files.length} matches in the source [${files.join(', ')}].`,
      );
    if (problems.length > 0) throw new Error(`${problems.join(' ')} Update the patch in test/sim.`);
  }
}
