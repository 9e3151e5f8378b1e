import { existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, onTestFinished } from 'vitest';
import {
  CHECKOUT,
  findNode20,
  freePort,
  install,
  quickStartFiles,
  run,
  startNode,
  writeFiles,
} from '../package/consumer.ts';
import { kill, printed } from '../package/example.ts';
import { enter } from '../package/example-tabs.ts';
import { test } from '../support/fixtures.ts';
import { TcpProxy } from '../support/proxy.ts';

// The bundlers are installed once, in the parent folder of both apps, so each app's own holds only what tabpost brings.
const root = realpathSync(mkdtempSync(join(tmpdir(), 'tabpost-package-')));
const apps = { 'npm pack': join(root, 'packed'), 'a git URL': join(root, 'cloned') };
const packed = apps['npm pack'];
const manifest = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
const tarball = join(root, `tabpost-${manifest.version}.tgz`);
const VITE = join(root, 'node_modules/vite/bin/vite.js');
const WEBPACK = join(root, 'node_modules/webpack/bin/webpack.js');
const TSC = join(CHECKOUT, 'node_modules/typescript/bin/tsc');
const node = (folder: string, ...args: string[]) => run(folder, process.execPath, ...args);

beforeAll(async () => {
  const installPacked = async () => {
    await run(CHECKOUT, 'npm', 'pack', '--pack-destination', root);
    await install(packed, [tarball]);
  };
  await Promise.all([
    install(root, [`vite@${manifest.devDependencies.vite}`, 'webpack@5', 'webpack-cli@6', '@types/node@20']),
    install(apps['a git URL'], [`git+${pathToFileURL(CHECKOUT)}`]),
    installPacked(),
  ]);
}, 300_000);

afterAll(() => rmSync(root, { recursive: true, force: true }));

/** Each builds the app in `folder`, and returns the arguments with which Vite serves it. */
const BUNDLERS = {
  'Vite dev': async () => [],
  async 'Vite build'(folder) {
    await node(folder, VITE, 'build');
    return ['preview'];
  },
  async 'Vite build under a sub-path'(folder) {
    await node(folder, VITE, 'build', '--base=/apps/chat/');
    return ['preview', '--base=/apps/chat/'];
  },
  async 'webpack 5'(folder) {
    expect(await node(folder, WEBPACK, './main.js', '--mode=production')).toContain('compiled successfully');
    writeFiles(join(folder, 'dist'), { 'index.html': quickStartFiles()['index.html'] });
    return ['preview'];
  },
};

describe.for(Object.entries(apps))('installed from %s', ([, folder]) => {
  test('it brings no React, WXT, tus or pg', () => {
    const installed = readdirSync(join(folder, 'node_modules')).filter((name) => !name.startsWith('.'));
    expect(installed).toContain('tabpost');
    expect(installed.filter((name) => /react|wxt|tus|^pg/.test(name))).toEqual([]);
  });

  const quickStarts = Object.keys(BUNDLERS).map((name) => ['README.md', name]);
  if (folder === packed) quickStarts.push(['test/fixtures/quick-start-0.1.0.md', 'Vite dev']);

  test.for(quickStarts)(
    'the quick start of %s runs in %s, two tabs on one socket',
    async ([page, name], { browser }) => {
      // Only the ports differ from the README. The worker's leads through a proxy that counts sockets.
      const [pagePort, serverPort] = await Promise.all([freePort(), freePort()]);
      const proxy = await TcpProxy.start(Number(serverPort));
      const files = quickStartFiles(page);
      files['server.mjs'] = files['server.mjs'].replaceAll('3000', serverPort).replaceAll('5173', pagePort);
      files['sync.worker.js'] = files['sync.worker.js'].replace('3000', String(proxy.port));
      for (const old of ['dist', 'chat.db', 'chat.db-wal', 'chat.db-shm'])
        rmSync(join(folder, old), { recursive: true, force: true });
      writeFiles(folder, files);

      const site = startNode(
        folder,
        VITE,
        ...(await BUNDLERS[name](folder)),
        '--port',
        pagePort,
        '--strictPort',
      );
      let server = startNode(folder, 'server.mjs');
      const tabs = [];
      onTestFinished(() =>
        Promise.all([...tabs.map((tab) => tab.close()), kill(site), kill(server), proxy.close()]),
      );
      const [siteUrl, link] = await Promise.all([
        printed(site, /http:\S+(?=\s)/),
        printed(server, /http:\S+(?=\s)/),
      ]);
      if (name === 'Vite dev') {
        // On its first run Vite finds the worker's imports late and reloads the page, which would clear the input.
        const tab = await browser.context.newPage();
        await tab.goto(link);
        await expect.poll(() => proxy.accepted).toBeGreaterThan(0);
        await tab.close();
        await expect.poll(() => browser.sharedWorkers(siteUrl)).toEqual([]);
        proxy.accepted = 0;
      }
      const errors = [];
      for (const text of ['one', 'two']) {
        const tab = await browser.context.newPage();
        tabs.push(tab.on('pageerror', (error) => errors.push(error)));
        await tab.goto(siteUrl + new URL(link).hash);
        await enter(tab, text);
        await expect.poll(() => tab.textContent('pre')).toContain(`${text} (sent)`);
      }
      const expectLines = async (...lines) => {
        for (const tab of tabs) await expect.poll(() => tab.textContent('pre')).toBe(lines.join('\n'));
      };
      await expectLines('one (sent)', 'two (sent)');
      expect(proxy.accepted).toBe(1);
      expect(await browser.sharedWorkers(siteUrl)).toHaveLength(1);

      if (name === 'Vite dev') {
        await kill(server);
        await enter(tabs[0], 'three', 'four');
        await tabs[0].reload();
        await expectLines('one (sent)', 'two (sent)', 'three (pending)', 'four (pending)');
        server = startNode(folder, 'server.mjs');
        await expectLines('one (sent)', 'two (sent)', 'three (sent)', 'four (sent)');
      }
      expect(errors).toEqual([]);
    },
  );
});

test('it installs and imports on Node 20', async () => {
  const node20 = await findNode20(join(root, 'node20'));
  const folder = join(root, 'old');
  const npm = await run(root, 'npm', 'exec', '--call', 'node -p process.env.npm_execpath');
  writeFiles(folder, {
    'package.json': '{}',
    'imports.mjs': `
      import { connect } from 'tabpost';
      import { createSyncServer } from 'tabpost/server';
      import { startWorker } from 'tabpost/worker';
      const client = connect({ account: 'ann', worker: () => new SharedWorker('worker.js') });
      client.chat('general').messages;
      console.log(process.version, client.status.connection, typeof createSyncServer, typeof startWorker);`,
  });
  await run(
    folder,
    node20,
    npm.trim(),
    'install',
    '--engine-strict',
    '--prefer-offline',
    '--no-audit',
    tarball,
  );
  expect(await run(folder, node20, 'imports.mjs')).toMatch(/^v20\.\S+ connecting function function\s*$/);
});

test('every entry point has its code and its types', () => {
  const installed = join(packed, 'node_modules/tabpost');
  const { exports } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  const paths = Object.values(exports).flatMap((entry) =>
    typeof entry === 'string' ? [] : [entry.default, entry.types],
  );
  expect(paths).toContain('./dist/client/index.d.ts');
  expect(paths.filter((path) => !existsSync(join(installed, path)))).toEqual([]);
});

test('no declaration file has the type `any`', () => {
  const dist = join(packed, 'node_modules/tabpost/dist');
  const files = readdirSync(dist, { recursive: true }).filter((path) => path.endsWith('.d.ts'));
  const codeOf = (path) =>
    readFileSync(join(dist, path), 'utf8').replace(/\/\*.*?\*\/|'[^'\n]*'|"[^"\n]*"/gs, '');
  expect(files).toContain(join('client', 'index.d.ts'));
  expect(files.filter((path) => /\bany\b/.test(codeOf(path)))).toEqual([]);
});

async function bundle(contents: string) {
  const options = { stdin: { contents, resolveDir: packed }, absWorkingDir: packed, format: 'esm' };
  const { metafile } = await build({ ...options, bundle: true, write: false, metafile: true });
  const { inputs } = Object.values(metafile.outputs)[0];
  return Object.keys(inputs).filter((path) => path !== '<stdin>' && inputs[path].bytesInOutput > 0);
}

test('the browser entries pull in only comlink, idb and the parser of event streams', async () => {
  const files = await bundle("export * as page from 'tabpost'; export * as worker from 'tabpost/worker';");
  expect(new Set(files.map((path) => path.split('/')[1]))).toEqual(
    new Set(['comlink', 'eventsource-parser', 'idb', 'tabpost']),
  );
});

test('a worker gets only the transport that it uses', async () => {
  const transports = async (name) =>
    (await bundle(`export { startWorker, ${name} } from 'tabpost/worker';`))
      .filter((path) => path.includes('/transports/'))
      .join();
  expect(await transports('webSocketTransport')).toMatch(/^(?!.*\/http).*websocket/);
  expect(await transports('httpTransport')).toMatch(
    /^(?!.*(websocket|polling|event)).*\/http\/transport\.js/,
  );
});

const PAGE = `
  import { connect } from 'tabpost';
  const client = connect<{ body: { text: string } }>({ account: 'ann', worker: () => new SharedWorker('worker.js') });
  export const text: string | undefined = client.chat('general').messages[0]?.body.text;
  // @ts-expect-error
  client.chat('general').send({ text: 1 });`;
const WORKER = `
  import { httpTransport, startWorker } from 'tabpost/worker';
  startWorker({ transport: httpTransport<{ operation: { id: string } }>({ request: ({ payload }) => ({ url: payload.id }) }) });
  // @ts-expect-error
  httpTransport({ url: 1 });`;
const SERVER = `
  import { createChatModule, createSyncServer, type ServerOptions } from 'tabpost/server';
  declare const database: ServerOptions['database'];
  await createSyncServer({ database, authenticate: ({ request }) => request.headers.cookie, modules: [createChatModule()] });
  // @ts-expect-error
  await createSyncServer({ database });`;

test.for([
  ['a page', PAGE, { lib: ['ES2022', 'DOM'], types: [], module: 'preserve' }],
  ['a worker among DOM types', WORKER, { lib: ['ES2022', 'DOM'], types: [], module: 'nodenext' }],
  ['a worker among worker types', WORKER, { lib: ['ES2022', 'WebWorker'], types: [], module: 'preserve' }],
  ['a server', SERVER, { lib: ['ES2022'], types: ['node'], module: 'nodenext' }],
])('%s compiles under strict settings, with library checks on', async ([, code, options]) => {
  expect(await compile(packed, code, options)).toBe('');
});

test('the optional browser entry points compile too, once their peers are installed', async () => {
  const folder = join(root, 'with-peers');
  const peers = Object.keys(manifest.peerDependencies).map(
    (name) => `${name}@${manifest.devDependencies[name]}`,
  );
  await install(folder, [tarball, ...peers, '@types/react']);
  // The types of @tus/server itself need skipLibCheck: they name Deno, Bun and Cloudflare.
  const entries = Object.keys(manifest.exports).filter(
    (entry) => !['./package.json', './server/tus'].includes(entry),
  );
  const code = entries
    .map((entry, index) => `export * as entry${index} from 'tabpost${entry.slice(1)}';`)
    .join('\n');
  expect(await compile(folder, code, { lib: ['ES2022', 'DOM'], types: ['node'], module: 'preserve' })).toBe(
    '',
  );
});

function compile(folder: string, code: string, options) {
  const strictest = { strict: true, exactOptionalPropertyTypes: true, skipLibCheck: false, noEmit: true };
  const compilerOptions = { ...strictest, target: 'ES2022', ...options };
  writeFiles(folder, {
    'app.mts': code,
    'check.json': JSON.stringify({ compilerOptions, files: ['app.mts'] }),
  });
  return node(folder, TSC, '-p', 'check.json');
}
