import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

async function bundle(name: string) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(`./app/${name}.ts`, import.meta.url))],
    bundle: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    write: false,
  });
  return outputFiles[0].text;
}

let bundles;

/** Serves the test app. Each site has its own port, so its own origin and storage. */
export class Site {
  url = '';
  /** Rewrites a script before it is served. Returning nothing gives a 404. */
  script = (_url: URL, code: string): string | undefined | Promise<string> => code;
  readonly #server = createServer();

  static async start(globals: Record<string, string>) {
    bundles ??= Promise.all([bundle('page'), bundle('worker')]);
    const [page, worker] = await bundles;
    const scripts = {
      '/page.js': page,
      '/worker.js': `Object.assign(globalThis, ${JSON.stringify(globals)});\n${worker}`,
    };
    const site = new Site();
    site.#server.on('request', async (request, response) => {
      const url = new URL(request.url, site.url);
      if (!(url.pathname in scripts)) {
        const script =
          url.pathname === '/' ? `<script type="module" src="/page.js${url.search}"></script>` : '';
        return response
          .writeHead(200, { 'content-type': 'text/html' })
          .end(`<!doctype html><title>tabpost</title>${script}`);
      }
      const code = await site.script(url, scripts[url.pathname]);
      response.writeHead(code === undefined ? 404 : 200, { 'content-type': 'text/javascript' }).end(code);
    });
    await once(site.#server.listen(0, '127.0.0.1'), 'listening');
    site.url = `http://127.0.0.1:${site.#server.address().port}`;
    return site;
  }

  close() {
    this.#server.closeAllConnections();
    return new Promise((resolve) => this.#server.close(resolve));
  }
}
