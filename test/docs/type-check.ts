/** Type-checks samples against the source, all in one run of tsc. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { CHECKOUT, readText, type Sample } from './samples.ts';

export const SCRIPTS = ['js', 'jsx', 'ts', 'tsx', 'vue', 'svelte'];

/** What JavaScript has no way to say: a parameter's type, that a value is there, and the shape of JSON or a row. */
const UNTYPED =
  /^TS(70\d\d|1804[6-9]|253[12]):|^TS2339:.* on type '(.*\bJson(Object)?\b.*|unknown|\{\}|EventTarget)'|SQLOutputValue/;
const RUNES = "import 'svelte';";
const MACROS = "import { defineProps, defineEmits, defineModel } from 'vue';";

/** A component's script, on the lines where it stands. */
function scriptOf({ code, language }: Sample) {
  if (language !== 'vue' && language !== 'svelte') return { code, extension: language };
  const [, before = '', script = ''] = /^(.*?<script[^>]*>)(.*?)<\/script>/s.exec(code) ?? [];
  return {
    code: `${before.replaceAll(/[^\n]/g, '')}${script}\n${language === 'vue' ? MACROS : RUNES}`,
    extension: before.includes('lang="ts"') ? 'ts' : 'js',
  };
}

/** Imports what the page takes as given, but for the names that the sample declares itself. */
function givens(page: string, code: string, isTyped: boolean) {
  const path = `test/docs/given/${basename(page, '.md')}.ts`;
  if (!existsSync(join(CHECKOUT, path))) return '';
  const declarations = code.match(
    /^(export |async )*(import|const|let|function|class|type|interface)\b[^=(;]*/gm,
  );
  const names = [...readText(path).matchAll(/^export (?:declare )?(\w+) (\w+)/gm)].flatMap(
    ([, kind, name]) => {
      if (declarations?.some((text) => new RegExp(`\\b${name}\\b(?!['/])`).test(text.split(/:| from /)[0])))
        return [];
      if (kind !== 'type' && kind !== 'interface') return [name];
      return isTyped ? [`type ${name}`] : [];
    },
  );
  return `import { ${names.join()} } from ${JSON.stringify(join(CHECKOUT, path))};`;
}

/** An example with a package.json of its own can't find `tabpost` by name. */
function entryPoints() {
  const sources = Object.entries(JSON.parse(readText('package.json')).exports)
    .map(([path, targets]) => [posix.join('tabpost', path), targets['tabpost-source']])
    .filter(([, source]) => source);
  return Object.fromEntries(sources.map(([name, source]) => [name, [join(CHECKOUT, source)]]));
}

/** The faults of each sample, as `page:line: message`. */
export function typeCheck(samples: Sample[]): Map<Sample, string[]> {
  // Inside the checkout, where `tabpost` and its dependencies resolve.
  mkdirSync(join(CHECKOUT, 'test-results'), { recursive: true });
  const folder = mkdtempSync(join(CHECKOUT, 'test-results/samples-'));
  const files = new Map<string, Sample>();
  for (const sample of samples) {
    const { code, extension } = scriptOf(sample);
    const { page, name = '', line } = sample;
    const named = join(basename(page, '.md'), name);
    const isImportable = /\.m?[jt]sx?$/.test(name) && !files.has(named);
    const file = isImportable
      ? named
      : join(basename(page, '.md'), dirname(name), `line-${line}.${extension}`);
    files.set(file, sample);
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(
      join(folder, file),
      `${code}\n${givens(page, code, extension.startsWith('ts'))}\nexport {};`,
    );
  }
  const compilerOptions = {
    checkJs: true,
    paths: entryPoints(),
    rewriteRelativeImportExtensions: false,
    allowImportingTsExtensions: true,
    noUnusedLocals: false,
    noUnusedParameters: false,
  };
  const config = {
    extends: join(CHECKOUT, 'tsconfig.json'),
    compilerOptions,
    include: [],
    files: [...files.keys()],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  const tsc = join(CHECKOUT, 'node_modules/typescript/bin/tsc');
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, '--pretty', 'false'], {
    cwd: folder,
    encoding: 'utf8',
  });
  rmSync(folder, { recursive: true });
  if (stderr) throw new Error(stderr);

  const faults = new Map(samples.map((sample) => [sample, []]));
  for (const report of stdout.split(/\n(?=\S)/).filter(Boolean)) {
    const [, file = '', line, message] = /^(.*?)\((\d+),\d+\): error (.*)/s.exec(report.trim()) ?? [];
    const sample = files.get(join(file));
    if (!sample) throw new Error(`Outside the samples: ${report}`);
    if (/\.m?jsx?$/.test(file) && UNTYPED.test(message)) continue;
    faults.get(sample).push(`${sample.page}:${sample.line + Number(line)}: ${message}`);
  }
  return faults;
}
