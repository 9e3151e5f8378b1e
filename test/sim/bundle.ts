/**
 * The product has no injection points. So it is bundled, once, with each global that could tell two runs
 * apart rewritten to a member of the running process.
 */
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { build } from 'esbuild';
import { scheduleIndexedDb } from './browser/disk.ts';
import { BroadcastChannel } from './browser/messaging.ts';
import { AbortController, Blob, DOMException, structuredClone } from './browser/platform.ts';
import { WebSocket } from './network.ts';
import { realm } from './scheduler.ts';

/** Replaces `from`, which must occur exactly once in a file of src. */
export type Patch = [file: string, from: string | RegExp, to: string];

/** Sizes that a short schedule would never reach, and the small values that some schedules give them. */
export const SMALL_LIMITS: Record<string, Record<string, number>> = {
  'core/lanes.ts': { MAX_IN_FLIGHT: 2 },
  'core/sequencer.ts': { MAX_HELD: 2 },
  'core/streams.ts': { MAX_FETCHES: 1 },
  'protocol/parts.ts': { PART_LENGTH: 200, FAST_PART_LENGTH: 800 },
  'storage/chat-cache.ts': { WINDOW_MESSAGES: 4 },
  'storage/feed-store.ts': { CHECKPOINT_ITEMS: 3, KEEP_ITEMS: 6 },
  'storage/outbox-store.ts': { MAX_CHUNK_BYTES: 600 },
  'worker/start-worker.ts': { MAX_UNREAD: 6 },
  'server/chat/pages.ts': { PAGE_MESSAGES: 3 },
  'server/streams/log.ts': { MAX_ROW_UPDATES: 2, MAX_SLICE_UPDATES: 2 },
};

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FAKE = './node_modules/fake-indexeddb/build/esm';
const ENTRY = `
  export { connect } from 'tabpost';
  export { startWorker, webSocketTransport } from 'tabpost/worker';
  export { createChatModule, createSyncServer, RejectError, RetryError } from 'tabpost/server';
  export { default as RawDatabase } from '${FAKE}/lib/Database.js';
  export { default as FakeEvent } from '${FAKE}/lib/FakeEvent.js';
  export { IDBFactory as FDBFactory, IDBDatabase as FDBDatabase, IDBTransaction as FDBTransaction } from '${FAKE}/index.js';
  import * as fake from '${FAKE}/index.js';
  Object.assign(idbClasses, fake);`;

const SCOPED = `setTimeout setInterval setImmediate clearTimeout queueMicrotask reportError addEventListener
  removeEventListener navigator location document localStorage indexedDB`.split(/\s+/);
const IDB_CLASSES = 'Cursor Database Index KeyRange ObjectStore Request Transaction'.split(' ');
const DEFINE = {
  ...Object.fromEntries(SCOPED.map((name) => [name, `realm.scope.${name}`])),
  ...Object.fromEntries(IDB_CLASSES.map((name) => [`IDB${name}`, `idbClasses.IDB${name}`])),
  globalThis: 'realm.scope',
  // fake-indexeddb's, which it calls without `this`.
  'globalThis.setImmediate': 'postTask',
  crypto: 'realm.scope',
  clearInterval: 'realm.scope.clearTimeout',
  'Date.now': 'realm.scope.dateNow',
  'performance.now': 'realm.scope.performanceNow',
  'Math.random': 'realm.scope.random',
};

function applyPatch(source: string, [file, from, to]: Patch): string {
  const count = source.split(from).length - 1;
  if (count !== 1) throw new Error(`src/${file} has ${count} matches for ${from}. Update the patch.`);
  return source.replace(from, to);
}

/** Makes the file's limits settable. */
function loosenLimits(source: string, file: string): string {
  let loosened = source;
  for (const [name, small] of Object.entries(SMALL_LIMITS[file] ?? {})) {
    loosened = applyPatch(loosened, [file, `const ${name} =`, `var ${name} =`]);
    loosened += `\n{ const usual = ${name}; limits.${name} = (isSmall) => { ${name} = isSmall ? ${small} : usual; }; }`;
  }
  return loosened;
}

let variableCount = 0;

/** All processes share one copy of the code, so each needs its own copy of a top-level variable or buffer. */
function scopeVariables(source: string): string {
  const match = /^(?:let (\w+)(?::[^=\n]+)?(?: = (.+))?|const (\w+) = (new \w+Array\(.+));$/m.exec(source);
  if (!match) return source;
  const [line, name, initial] = match.filter(Boolean);
  const variable = `(realm.scope.variables[${++variableCount}] ??= { value: ${initial} }).value`;
  return scopeVariables(
    source.replace(line, '').replaceAll(new RegExp(`(?<![.\\w])${name}\\b`, 'g'), variable),
  );
}

export async function bundle(patches: Patch[] = []) {
  const unused = new Set([...patches.map(([file]) => file), ...Object.keys(SMALL_LIMITS)]);
  const rewrite = async ({ path }) => {
    const file = relative(`${ROOT}src`, path).replaceAll('\\', '/');
    unused.delete(file);
    const patched = patches
      .filter(([each]) => each === file)
      .reduce(applyPatch, await readFile(path, 'utf8'));
    const source = file.startsWith('server/') ? patched : scopeVariables(patched);
    return { contents: loosenLimits(source, file), loader: 'ts' };
  };
  const { outputFiles } = await build({
    stdin: { contents: ENTRY, resolveDir: ROOT },
    bundle: true,
    write: false,
    format: 'cjs',
    platform: 'node',
    target: 'node24',
    mainFields: ['module', 'main'],
    conditions: ['tabpost-source'],
    external: ['ws'],
    define: DEFINE,
    logLevel: 'silent',
    plugins: [{ name: 'rewrite', setup: (esbuild) => esbuild.onLoad({ filter: /\.ts$/ }, rewrite) }],
  });
  if (unused.size > 0) throw new Error(`Not in the bundle: ${[...unused]}. Update the patch.`);

  const module = { exports: {} };
  const limits = {};
  const globals = { AbortController, Blob, BroadcastChannel, DOMException, WebSocket, structuredClone };
  // `events.setMaxListeners` accepts only Node's own AbortSignal.
  const load = createRequire(import.meta.url);
  const require = (name: string) => (name === 'node:events' ? { setMaxListeners() {} } : load(name));
  const postTask = (task) => realm.scope.setImmediate(task);
  const scope = { ...globals, postTask, module, require, realm, limits, idbClasses: {} };
  realm.scope = {};
  // esbuild calls a replaced global without `this`, and these are methods.
  const code = outputFiles[0].text.replaceAll('(0, realm.scope.', '(realm.scope.');
  compileFunction(code, Object.keys(scope), { filename: 'bundle.js' })(...Object.values(scope));
  scheduleIndexedDb(module.exports);
  return { ...module.exports, limits };
}
