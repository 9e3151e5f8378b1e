/** What docs/csp.md says, against a server on another origin. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { DatabaseSync } from 'node:sqlite';
import { build } from 'esbuild';
import { createSyncServer } from 'tabpost/server';
import { expect, onTestFinished } from 'vitest';
import { filesOf } from '../docs/samples.ts';
import { test } from '../support/fixtures.ts';

const SELF = "default-src 'self'";
const TRUSTED = `${SELF}; require-trusted-types-for 'script'; trusted-types sync-worker`;
const ALLOWED = `${SELF}; connect-src ws://127.0.0.1:*`;

async function bundle(contents: string) {
  const stdin = { contents, resolveDir: import.meta.dirname };
  const options = { stdin, bundle: true, format: 'esm', conditions: ['tabpost-source'], write: false };
  return (await build(options)).outputFiles[0].text;
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test.for([
  ["the page's connect-src has no say", TRUSTED, ALLOWED, 'elsewhere', [undefined, 'sent']],
  ["'self' is enough on one origin", SELF, SELF, 'here', [undefined, 'sent']],
  ["the worker's connect-src blocks", ALLOWED, SELF, 'elsewhere', ['csp-blocked', 'pending']],
  ['a nonce starts no worker', "script-src 'nonce-abc'", ALLOWED, 'here', ['worker-unavailable', 'failed']],
])('%s', async ([, pagePolicy, workerPolicy, place, expected], { browser }) => {
  const sync = await createSyncServer({
    database: new DatabaseSync(':memory:'),
    authenticate: () => 'ann',
    origins: () => true,
    operations: { note: { allow: () => true, run: () => null } },
  });
  onTestFinished(() => sync.close());
  const other = createServer();
  const url = `${place === 'here' ? '' : await listen(other)}/sync`;
  const scripts = {
    '/main.js': await bundle(`${filesOf('docs/csp.md')['main.js']}; window.client = client;`),
    '/sync.worker.js': await bundle(`
      import { startWorker, webSocketTransport } from 'tabpost/worker';
      startWorker({ transport: webSocketTransport({ url: '${url}' }) });`),
  };
  const site = createServer((request, response) => {
    const script = scripts[request.url];
    response.writeHead(200, {
      'content-type': script ? 'text/javascript' : 'text/html',
      'content-security-policy': script ? workerPolicy : pagePolicy,
    });
    response.end(script ?? '<script type="module" nonce="abc" src="/main.js"></script>');
  });
  sync.attach(place === 'here' ? site : other);

  const tab = await browser.context.newPage();
  onTestFinished(() => tab.close());
  await tab.goto(await listen(site));
  await tab.evaluate(
    () => void client.send('notes', { type: 'note' }).settled.then((end) => Object.assign(window, { end })),
  );
  const outcome = () => [client.status.error?.code, window.end ?? client.outbox.entries[0]?.state];
  await expect.poll(() => tab.evaluate(outcome)).toEqual(expected);
});
