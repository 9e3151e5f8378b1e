import { beforeAll, expect, test } from 'vitest';
import { check } from './check.ts';
import { pages, samplesOf } from './samples.ts';

const samples = pages().flatMap((page) => samplesOf(page));

const PLANTED = [
  ['js', "import { conect } from 'tabpost';", /no exported member/],
  [
    'js',
    "import { connect } from 'tabpost';\nconnect({ account: 'a', worker: () => new Worker('') }).chats('a');",
    /'chats'/,
  ],
  ['ts', 'client.close();', /Cannot find name 'client'/],
  ['vue', '<script setup>const a = 1;</script><template>{{ b }}</template>', /uses "b"/],
  ['svelte', '<script lang="ts">const a: string = $state(1);</script>{a}', /not assignable/],
  ['sh', 'npm run nothing', /no script "nothing"/],
  ['json', '{ "t": "hello" }', /./],
  ['', 'anything', /Nothing checks/],
].map(([language, code, fault], index) => {
  const [sample] = samplesOf(`planted-${index}.md`, `# Title\n\n\`\`\`${language}\n${code}\n\`\`\`\n`);
  return { sample, fault };
});

let faults;
beforeAll(() => {
  faults = check([...samples, ...PLANTED.map(({ sample }) => sample)]);
}, 120_000);

test.for(samples.map((sample) => [`${sample.page}:${sample.line}`, sample]))(
  'the sample at %s',
  ([, sample]) => {
    expect(faults.get(sample).join('\n')).toBe('');
  },
);

test.for(PLANTED)('a planted fault is found, with its page and line: $sample.code', ({ sample, fault }) => {
  expect(faults.get(sample)).toEqual([expect.stringMatching(fault)]);
  expect(faults.get(sample)[0]).toMatch(/^planted-\d\.md:[345]: /);
});
