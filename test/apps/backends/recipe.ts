/** Serves a recipe of docs/view-recipes.md at the origin of its API, and opens it in tabs. */
import { createServer, request as forward } from 'node:http';
import { onTestFinished } from 'vitest';
import { filesOf } from '../../docs/samples.ts';
import { bundle } from '../../support/guide-bundle.ts';
import { Front } from '../sites/front.ts';
import { Programs } from '../sites/programs.ts';

/** `shown` has every list of texts that each key has shown, in order. */
const pageOf = (name: string, keys: string[]) => `
  import { connect } from 'tabpost';
  import { ${name} } from './${name}.js';
  const client = connect({ account: 'ann', worker: () => new SharedWorker('/worker.js', { type: 'module' }) });
  Object.assign(window, { client, views: {}, shown: {} });
  for (const key of ${JSON.stringify(keys)}) {
    const view = (views[key] = client.view(${name}, key));
    shown[key] = [];
    view.subscribe(() => {
      const texts = view.value.map((item) => item.text ?? item.title).join();
      if (texts !== (shown[key].at(-1) ?? '')) shown[key].push(texts);
    });
  }`;

export async function startRecipe(browser, name: string, keys: string[], startApi) {
  const programs = new Programs();
  const api = await Front.start();
  onTestFinished(() => {
    api.close();
    return programs.stop();
  });
  api.target = await startApi(programs);

  const files = { ...filesOf('docs/view-recipes.md'), 'page.js': pageOf(name, keys) };
  const own = {
    '/': ['text/html', '<script type="module" src="/page.js"></script>'],
    '/page.js': ['text/javascript', await bundle(files, 'page.js')],
    '/worker.js': ['text/javascript', await bundle(files, `${name}.worker.js`)],
  };
  const site = createServer((request, response) => {
    const { method, url, headers } = request;
    if (own[url]) return response.writeHead(200, { 'content-type': own[url][0] }).end(own[url][1]);
    const upstream = forward(api.origin + url, { method, headers, agent: false }, (reply) => {
      reply.on('error', () => response.destroy());
      response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
      reply.pipe(response);
    });
    response.on('close', () => upstream.destroy());
    request.pipe(upstream).on('error', () => response.writeHead(502).end());
  });
  const url = `http://127.0.0.1:${await programs.listen(site)}`;

  async function open() {
    const tab = await browser.context.newPage();
    onTestFinished(() => tab.close());
    await tab.goto(url);
    return tab;
  }
  return { api, url, open };
}
