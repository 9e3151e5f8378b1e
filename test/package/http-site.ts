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
  const query = new URLSearchParams(location.search);
  const getToken = ({ refresh }) => window.token ?? 'token-' + (refresh ? ++refreshes : refreshes);
  window.client = connect({
    account: query.get('account') ?? 'ann',
    getToken: query.has('cookie') ? undefined : getToken,
    worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  });
  window.events = [];
  client.subscribe((event) => events.push(event));`;

/** Serves a page with a `client`, whose worker has the options that the code `options` makes. */
export function startSite(options: string, answer?, headers?) {
  const worker = `
    import { tusUpload } from 'tabpost/tus';
    import { httpTransport, longPolling, serverSentEvents, startWorker, webSocketTransport } from 'tabpost/worker';
    startWorker(${options});`;
  return startSiteWithWorker(worker, answer, headers);
}

export function startSiteWithWorker(
  worker: string,
  answer = (_request, response) => response.end(),
  headers = {},
) {
  const files = {
    '/': ['text/html', '<script type="module" src="/page.js"></script>'],
    '/page.js': ['text/javascript', bundle(PAGE)],
    '/worker.js': ['text/javascript', bundle(worker)],
    '/favicon.ico': ['image/x-icon', ''],
  };
  return startBackend((request, response) => {
    const [type, body] = files[request.url.split('?')[0]] ?? [];
    if (type) response.writeHead(200, { ...headers, 'content-type': type }).end(body);
    else answer(request, response);
  });
}

export async function openTab(browser, url: string) {
  const tab = await browser.context.newPage();
  onTestFinished(() => tab.close());
  await tab.goto(url);
  return tab;
}

/** Opens a tab that is online, over the transport that the code `transport` makes. */
export async function openWithTransport(browser, transport: string, answer?) {
  const site = await startSite(`{ transport: ${transport} }`, answer);
  const tab = await openTab(browser, site.url);
  await tab.waitForFunction(() => client.status.connection === 'online');
  return { tab, site };
}
