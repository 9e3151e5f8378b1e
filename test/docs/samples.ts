/** Finds the code samples of the README and docs/. test/docs/README.md says how each is checked. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

export interface Sample {
  page: string;
  /** Of the opening fence. */
  line: number;
  language: string;
  code: string;
  /** The file that the page says it is. */
  name?: string;
  testedIn?: string;
}

export const FENCED = /^( *)(`{3,}|~{3,})(\S*).*\n((?:.*\n)*?) *\2 *$/gm;
const FILE = String.raw`([\w./+[\]-]+\.\w+)`;
const NAME_ABOVE = new RegExp(`(?:^|\\n)\`${FILE}\`:?\\s*(?:<!--.*-->\\s*)?$`);
const NAME_INSIDE = new RegExp(`^(?://|<!--) ${FILE}(?![\\w(])`);

export const readText = (path: string) => readFileSync(join(CHECKOUT, path), 'utf8').replaceAll('\r\n', '\n');

export const pages = () => [
  'README.md',
  ...readdirSync(join(CHECKOUT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export function samplesOf(page: string, text = readText(page)): Sample[] {
  return [...text.matchAll(FENCED)].map(({ 1: indent, 3: language, 4: body, index }) => {
    const before = text.slice(0, index);
    const code = body.replaceAll(new RegExp(`^${indent}`, 'gm'), '');
    return {
      page,
      line: before.split('\n').length,
      language,
      code,
      name: (NAME_ABOVE.exec(before) ?? NAME_INSIDE.exec(code))?.[1],
      testedIn: /<!-- tested in (\S+) -->\s*$/.exec(before)?.[1],
    };
  });
}

/** A page's named samples, to be written into an app and run. Of two with one name, the first counts. */
export function filesOf(page: string): Record<string, string> {
  const named = samplesOf(page).filter(({ name }) => name);
  return Object.fromEntries(named.toReversed().map(({ name, code }) => [name, code]));
}
