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
import { AbortController, AbortSignal, Blob, DOMException, structuredClone } from './browser/platform.ts';
import { fetch, Request } from './network/fetch.ts';
import { ResponseBody } from './network/route.ts';
import { WebSocket } from './network/socket.ts';
import { type Patch, Patcher } from './patch.ts';
import { realm } from './scheduler.ts';

/** Constants that a short schedule would never reach, and the small values that some schedules give them. */
export const SMALL_LIMITS: Record<string, { small: number; folder?: string; constant?: string }> = {
  MAX_IN_FLIGHT: { small: 2 },
  DEPLOY_WAIT_MS: { small: 3000 },
  SMALL_LENGTH: { small: 300, folder: 'transports/route' },
  BULK_LENGTH: { small: 500, folder: 'transports/route' },
  MAX_HELD: { small: 2 },
  MAX_FETCHES: { small: 1 },
  MIN_BURST: { small: 1 },
  PART_LENGTH: { small: 200, folder: 'protocol/parts' },
  FIRST_WINDOW: { small: 400 },
  BURST_CREDIT: { small: 0, folder: 'transports' },
  CATCH_UP_CREDIT: { small: 0 },
  MAX_RIDING_LENGTH: { small: 400 },
  MAX_AHEAD_LENGTH: { small: 600 },
  MIN_DIGESTED: { small: 1 },
  MIN_BACKLOG: { small: 0 },
  MANY_STREAMS: { small: 0 },
  WINDOW_MESSAGES: { small: 4 },
  CHECKPOINT_ITEMS: { small: 3 },
  KEEP_ITEMS: { small: 6 },
  MAX_RECORDS: { small: 1 },
  MAX_FILLS: { small: 1 },
  MAX_CHUNK_BYTES: { small: 600 },
  MAX_UNREAD: { small: 8, folder: 'worker' },
  PAGE_MESSAGES: { small: 3, folder: 'server' },
  PAGE_CHATS: { small: 1, folder: 'chat/list' },
  WINDOW_CHATS: { small: 2 },
  COUNTED_MESSAGES: { small: 3, folder: 'chat/content', constant: 'MAX_UNREAD' },
  MAX_ROW_UPDATES: { small: 2 },
  MAX_SLICE_UPDATES: { small: 2 },
};

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FAKE = './node_modules/fake-indexeddb/build/esm';
const ENTRY = `
  export { connect, defineList, defineView } from 'tabpost';
  export { chatList, chatListView, streamedText } from 'tabpost/chat';
  export { httpTransport, longPolling, routeTransport, serverSentEvents, startWorker, webSocketTransport } from 'tabpost/worker';
  export { createChatModule, createSyncServer, RejectError, RetryError } from 'tabpost/server';
  export { serveRoute } from './src/server/routes/serve.ts';
  export { BodyTurns } from './src/server/routes/body-turns.ts';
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
  'performance.timeOrigin': 'realm.scope.timeOrigin',
  'process.nextTick': 'realm.scope.nextTick',
  'Math.random': 'realm.scope.random',
};

/** Lets a schedule choose the limit's value, through `limits`. */
function loosen([name, { small, folder, constant = name }]): Patch {
  const setter = `(isSmall) => { ${constant} = isSmall ? ${small} : usual_${name}; }`;
  return [
    `const ${constant} =`,
    `var ${constant}, set_${name} = (limits.${name} = ${setter}), usual_${name} = ${constant} =`,
    folder,
  ];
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
  const patcher = new Patcher([...patches, ...Object.entries(SMALL_LIMITS).map(loosen)]);
  const rewrite = async ({ path }) => {
    const file = relative(`${ROOT}src`, path).replaceAll('\\', '/');
    const source = patcher.apply(await readFile(path, 'utf8'), file);
    return { contents: file.startsWith('server/') ? source : scopeVariables(source), loader: 'ts' };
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
  patcher.checkMatches();

  const module = { exports: {} };
  const limits = {};
  const globals = {
    AbortController,
    AbortSignal,
    Blob,
    BroadcastChannel,
    DOMException,
    Request,
    WebSocket,
    fetch,
    structuredClone,
  };
  const load = createRequire(import.meta.url);
  const standIns = {
    // It accepts only Node's own AbortSignal.
    'node:events': { setMaxListeners() {} },
    'node:stream': { ...load('node:stream'), PassThrough: ResponseBody },
  };
  const require = (name: string) => standIns[name] ?? load(name);
  const postTask = (task) => realm.scope.setImmediate(task);
  const scope = { ...globals, postTask, module, require, realm, limits, idbClasses: {} };
  realm.scope = {};
  // esbuild calls a replaced global without `this`, and these are methods.
  const code = outputFiles[0].text.replaceAll('(0, realm.scope.', '(realm.scope.');
  compileFunction(code, Object.keys(scope), { filename: 'bundle.js' })(...Object.values(scope));
  scheduleIndexedDb(module.exports);
  return { ...module.exports, limits };
}
