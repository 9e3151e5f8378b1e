import { build } from 'esbuild';
import { expect, test } from 'vitest';

const FEATURES = /src\/chat\/(list\/|drafts|quotes|incoming|announcer|streamed-text|watching)/;

async function featuresIn(contents: string) {
  const { metafile } = await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    minify: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    external: ['react', 'vue', 'svelte'],
    write: false,
    metafile: true,
  });
  const { inputs } = Object.values(metafile.outputs)[0];
  return Object.keys(inputs).flatMap(
    (path) => (inputs[path].bytesInOutput > 0 && FEATURES.exec(path)?.[1]) || [],
  );
}

test.for([
  ['chatList', ['list/']],
  ['chatListView', ['list/']],
  ['draftOf, draftList', ['drafts']],
  ['quoteOf, quotesView', ['quotes']],
  ['streamedText', ['streamed-text']],
  ['announcer', ['announcer']],
  ['watchChat, isWatched', ['watching']],
  ['onIncoming', ['announcer', 'incoming', 'watching']],
])('a page or a worker that imports %s has no other chat feature', async ([names, expected]) => {
  const core = "export * from 'tabpost'; export * from 'tabpost/worker';";
  const found = await featuresIn(`${core} export { ${names} } from 'tabpost/chat';`);
  expect([...new Set(found)].sort()).toEqual(expected);
});

test.for(['react', 'vue', 'svelte'])(
  'a %s bundle has only the chat features whose hooks it imports',
  async (name) => {
    const hooks = (names) => featuresIn(`export { ${names} } from 'tabpost/${name}';`);
    expect(await hooks('useClient, useChat, useView, useStatus, useOutbox')).toEqual([]);
    expect(await hooks('useClient, useDraft')).toEqual(['drafts']);
  },
);
