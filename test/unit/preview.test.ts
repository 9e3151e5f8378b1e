import { expect, test } from 'vitest';
import { defineView } from '../../src/core/define-view.ts';
import { Preview } from '../../src/worker/preview.ts';

const view = defineView({
  name: 'latest',
  version: 1,
  idempotent: true,
  keyOf: () => 'key',
  streamOf: () => 'stream',
  initial: () => 0,
  apply: (_, { value }) => value,
  load: async () => ({ state: 0 }),
});

/** What is shown once a load as of pts 500 has come, with the catch-up at `reached` by then. */
async function previewAt(reached) {
  const sequencer = { cursor: { pts: 1 }, mayBeBehind: true, expect() {} };
  const preview = new Preview(
    { view, key: 'key', status: 'ready', revision: 'same' },
    {
      account: 'ann',
      streams: { all: new Map([['stream', sequencer]]) },
      async load() {
        sequencer.cursor = { pts: reached };
        return { state: 500, at: { stream: 500 } };
      },
      changed() {},
    },
  );
  await preview.fetch();
  return preview.json;
}

test('a load that the catch-up has overtaken is not shown, even for one turn', async () => {
  expect(await previewAt(499)).toBe('500');
  expect(await previewAt(501)).toBeUndefined();
});
