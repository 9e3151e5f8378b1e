import { parseArgs } from 'node:util';
import { ABUSE_NAMES, abuse, printAbuse } from './abuse/abuse.ts';
import { compare } from './compare/compare.ts';
import { KEYS } from './compare/keys.ts';
import { printComparison } from './compare/report.ts';
import { printHardware } from './harness/print.ts';
import { LINK_NAMES, measureLink, printLink } from './link/link.ts';
import { printWide } from './wide/report.ts';
import { goWide, WIDE_NAMES } from './wide/wide.ts';

const USAGE = `npm run bench -- [key…]        tabpost beside its peers: ${Object.keys(KEYS).join(', ')}
npm run bench -- wide [name…]  tabpost at two sizes: ${WIDE_NAMES.join(', ')}
npm run bench -- link [name…]  round trips on a slow link: ${LINK_NAMES.join(', ')}
npm run bench -- abuse [name…] ordinary users beside one heavy account: ${ABUSE_NAMES.join(', ')}

  --json       Print one JSON object and nothing else
  --ours       Leave out the peers and the floor
  --rounds N   Runs of each contender or size
  --scale X    Multiply the sizes of wide by X
  --profile    Save CPU profiles of one run in test-results/bench, and print their top functions`;

const SUITES = new Map([
  ['wide', { names: WIDE_NAMES, measure: goWide, print: printWide }],
  ['link', { names: LINK_NAMES, measure: measureLink, print: printLink }],
  ['abuse', { names: ABUSE_NAMES, measure: abuse, print: printAbuse }],
]);

function refuse(reason: string): never {
  console.error(`${reason}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: 'boolean' };
  const text = { type: 'string' };
  const options = { json: flag, ours: flag, profile: flag, help: flag, rounds: text, scale: text };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const rounds = values.rounds && Number(values.rounds);
    const scale = Number(values.scale ?? 1);
    if (!/^[1-9]\d*$/.test(values.rounds ?? '1')) refuse('--rounds takes a whole number from 1 up.');
    if (!(scale > 0)) refuse('--scale takes a number above 0.');
    return { options: { ...values, rounds, scale }, words: positionals };
  } catch (error) {
    refuse(error.message);
  }
}

async function runAll(known: string[], asked: string[], measure) {
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown) refuse(`There is no benchmark named ${unknown}.`);
  const results = {};
  for (const name of asked.length > 0 ? asked : known) {
    const start = performance.now();
    results[name] = await measure(name, options);
    if (!options.json) console.error(`${name} took ${Math.round((performance.now() - start) / 1000)} s`);
  }
  return results;
}

const { options, words } = readArguments();
if (options.help) {
  console.log(USAGE);
} else {
  const suite = SUITES.get(words[0]);
  const { names, measure, print } = suite ?? {
    names: Object.keys(KEYS),
    measure: compare,
    print: printComparison,
  };
  const results = await runAll(names, suite ? words.slice(1) : words, measure);
  if (options.json) {
    console.log(JSON.stringify(results, null, 2));
  } else {
    print(results);
    printHardware();
  }
}
