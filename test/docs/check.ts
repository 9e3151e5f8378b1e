/** How a sample of each language is checked. Each check throws what is wrong. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { compile } from 'svelte/compiler';
import { compileScript, parse } from 'vue/compiler-sfc';
import { parseClientFrame } from '../../src/protocol/parse-client-frame.ts';
import { parseServerFrame } from '../../src/protocol/parse-server-frame.ts';
import { CHECKOUT, readText, type Sample } from './samples.ts';
import { SCRIPTS, typeCheck } from './type-check.ts';

const { scripts } = JSON.parse(readText('package.json'));
const squeeze = (text: string) => text.replaceAll(/\s+/g, ' ').trim();

function checkFrame(text: string) {
  try {
    if (parseServerFrame(text)) return;
  } catch {
    // Both sides have frames of some types.
  }
  parseClientFrame(text);
}

const CHECKS: Record<string, (code: string) => void> = {
  text() {},
  mermaid() {},
  sh(code) {
    execFileSync('sh', ['-n'], { input: code, stdio: 'pipe' });
    for (const [, name] of code.matchAll(/npm run ([\w:-]+)/g))
      if (!(name in scripts)) throw new Error(`package.json has no script "${name}".`);
  },
  json(code) {
    // Several values may follow each other, each from the start of a line.
    for (const text of code.split(/\n(?=[{[])/)) if (JSON.parse(text).t) checkFrame(text);
  },
  vue(code) {
    const { descriptor, errors } = parse(code);
    if (errors.length > 0) throw errors[0];
    const { content } = compileScript(descriptor, { id: 'sample', inlineTemplate: true });
    const unknown = /\b_ctx\.(\w+)/.exec(content);
    if (unknown) throw new Error(`The template uses "${unknown[1]}", which the script does not declare.`);
  },
  svelte(code) {
    const [warning] = compile(code, { runes: true }).warnings;
    if (warning) throw new Error(warning.message);
  },
};

function checkTestedIn({ page, code, name, testedIn }: Sample) {
  if (!existsSync(join(CHECKOUT, testedIn))) throw new Error(`There is no ${testedIn}.`);
  const text = readText(testedIn);
  if (squeeze(text).includes(squeeze(code)) || (name && text.includes(`filesOf('${page}')`))) return;
  throw new Error(`${testedIn} neither holds this text nor takes it from filesOf('${page}').`);
}

/** The faults of each sample, as `page:line: message`. */
export function check(samples: Sample[]): Map<Sample, string[]> {
  const faults = typeCheck(
    samples.filter(({ language, testedIn }) => SCRIPTS.includes(language) && !testedIn),
  );
  for (const sample of samples) {
    const { page, line, language, code, testedIn } = sample;
    const found = faults.get(sample) ?? [];
    try {
      if (testedIn) checkTestedIn(sample);
      else if (!SCRIPTS.includes(language) && !(language in CHECKS))
        throw new Error(`Nothing checks a sample in "${language}". See test/docs/README.md.`);
      CHECKS[language]?.(code);
    } catch (error) {
      found.push(`${page}:${line}: ${error.message}`);
    }
    faults.set(sample, found);
  }
  return faults;
}
