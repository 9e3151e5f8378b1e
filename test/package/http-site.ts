import { buildSync } from 'esbuild';
import { onTestFinished } from 'vitest';
import { CHECKOUT } from './consumer.ts';
import { startBackend } from './http-backend.ts';

function bundle(contents: string) {
  const options = { stdin: { contents, resolveDir: CHECKOUT }, conditions: ['tabpost-source'] };
  return buildSync({ ...options, bundle: true, format: 'esm', write: false }).outputFiles[0].text;
}

const PAGE = `
  import { connect } from 'tabpost';
  let refreshes = 0;
  window.client = connect({
    account: 'ann',
    getToken: ({ refresh }) => window.token ?? 'token-' + (refresh ? ++refreshes : refreshes),
    worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  });
  window.events = [];
  client.subscribe((event) => events.push(event));`;

/** Opens a tab with a `client`, whose worker has the transport that the code `transport` makes. */
export async function openWithTransport(
  browser,
  transport: string,
  answer = (_request, response) => response.end(),
) {
  const worker = `
    import { httpTransport, longPolling, serverSentEvents, startWorker } from 'tabpost/worker';
    startWorker({ transport: ${transport} });`;
  const files = {
    '/': ['text/html', '<script type="module" src="/page.js"></script>'],
    '/page.js': ['text/javascript', bundle(PAGE)],
    '/worker.js': ['text/javascript', bundle(worker)],
    '/favicon.ico': ['image/x-icon', ''],
  };
  const site = await startBackend((request, response) => {
    const [type, body] = files[request.url] ?? [];
    if (type) response.writeHead(200, { 'content-type': type }).end(body);
    else answer(request, response);
  });
  const tab = await browser.context.newPage();
  onTestFinished(() => tab.close());
  await tab.goto(site.url);
  await tab.waitForFunction(() => client.status.connection === 'online');
  return { tab, site };
}
