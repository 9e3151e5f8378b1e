import { parseArgs } from 'node:util';
import { compare } from './compare/compare.ts';
import { KEYS } from './compare/keys.ts';
import { printComparison } from './compare/report.ts';
import { printHardware } from './harness/print.ts';

const USAGE = `npm run bench -- [key…]        tabpost beside its peers: ${Object.keys(KEYS).join(', ')}

  --json       Print one JSON object and nothing else
  --ours       Leave out the peers and the floor
  --rounds N   Runs of each contender
  --profile    Save CPU profiles of one more run in test-results/bench, and print their top functions`;

function refuse(reason: string): never {
  console.error(`${reason}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: 'boolean' };
  const options = { json: flag, ours: flag, profile: flag, help: flag, rounds: { type: 'string' } };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (!/^[1-9]\d*$/.test(values.rounds ?? '1')) refuse('--rounds takes a whole number from 1 up.');
    return { options: { ...values, rounds: values.rounds && Number(values.rounds) }, words: positionals };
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
  const results = await runAll(Object.keys(KEYS), words, compare);
  if (options.json) {
    console.log(JSON.stringify(results, null, 2));
  } else {
    printComparison(results);
    printHardware();
  }
}
