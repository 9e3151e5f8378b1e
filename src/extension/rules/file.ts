/** Rules as the text that people edit, import and export. */
import type { z } from 'zod';
import { TabpostError } from '../../protocol/errors.ts';
import { type Rule, ruleList, rulesFile, type SiteRules } from './schema.ts';

export const MAX_FILE_BYTES = 2 * 1024 * 1024;
const MAX_PROBLEMS = 10;

export function parseRules(text: string): Rule[] {
  return parse(ruleList, text, ['rules']);
}

export function importRules(text: string): SiteRules[] {
  const { sites } = parse(rulesFile, text, []);
  const seen = new Set<string>();
  for (const [index, { origin }] of sites.entries()) {
    if (seen.has(origin)) throw invalid(`sites[${index}].origin: ${origin} is listed twice.`);
    seen.add(origin);
  }
  return sites;
}

export function exportRules(sites: SiteRules[]): string {
  const file = { version: 1, sites: sites.map(({ origin, rules }) => ({ origin, rules })) };
  return `${JSON.stringify(file, null, 2)}\n`;
}

function parse<Value>(schema: z.ZodType<Value>, text: string, root: string[]): Value {
  if (text.length > MAX_FILE_BYTES) throw invalid('Rules can take at most 2 MB. Is this the right file?');
  if (text.includes('\0')) throw invalid('This file is not in UTF-8. Save it in that encoding.');
  let json: unknown;
  try {
    json = JSON.parse(text.trim());
  } catch (error) {
    throw invalid(`This is not valid JSON. ${(error as Error).message}`);
  }
  const result = schema.safeParse(json, { error: plainWords });
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap((issue) => {
    const path = [...root, ...issue.path];
    return issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => `${fieldName([...path, key])}: is not a known field.`)
      : `${fieldName(path)}: ${(issue.code === 'invalid_key' ? issue.issues[0] : issue)?.message}.`;
  });
  throw invalid(problems.slice(0, MAX_PROBLEMS).join('\n'));
}

function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== 'invalid_type') return undefined;
  const kinds: Record<string, string> = {
    string: 'text in quotes',
    number: 'a number, without quotes',
    int: 'a whole number',
    boolean: 'true or false',
    array: 'a list in [ ]',
  };
  return issue.input === undefined ? 'is missing' : `must be ${kinds[issue.expected] ?? 'an object in { }'}`;
}

function fieldName(path: PropertyKey[]): string {
  const parts = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`));
  return parts.join('').slice(1) || 'The file';
}

function invalid(message: string): TabpostError {
  return new TabpostError('invalid-rules', message);
}
