import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { startBackend } from '../package/http-backend.ts';
import { openTab, startSite } from '../package/http-site.ts';
import { startBareApp } from '../support/demo-bare.ts';
import { test } from '../support/fixtures.ts';
import { hasNginx, startNginx } from '../support/nginx.ts';

const MIB = 1024 * 1024;

/** A page behind nginx that uploads to `url` with the default options. `directives` gets the file server's address. */
async function openBehindNginx(browser, url, directives) {
  const app = await startBareApp();
  onTestFinished(() => app.close());
  const request = '({ files }) => ({ url: "/send", json: files[0].media })';
  const site = await startSite(
    `{ transport: httpTransport({ request: ${request} }), upload: tusUpload({ url: ${url} }) }`,
    ({ body }, response) => response.end(body),
  );
  const nginx = await startNginx(`location / { proxy_pass ${site.url}; } ${directives(app.url)}`);
  const tab = await openTab(browser, nginx.url);
  app.tokens.set('token-0', 'ann');
  const requests = [];
  app.intercept = ({ method, headers }) =>
    void requests.push([method, Number(headers['content-length'] ?? 0)]);

  /** Resolves to the error if the send fails, and otherwise checks the stored bytes. */
  async function upload(size) {
    const { result, error } = await tab.evaluate(async (size) => {
      const handle = client.send('main', null, {
        files: [new Blob([new Uint8Array(size).map((_, at) => at % 251)])],
      });
      await handle.settled;
      return { result: handle.result, error: handle.error };
    }, size);
    if (error) return error;
    const stored = readFileSync(join(app.directory, result));
    expect(stored.equals(new Uint8Array(size).map((_, at) => at % 251))).toBe(true);
    return undefined;
  }
  return { app, tab, requests, upload };
}

/** A page behind nginx that posts to a server with no dedup, which dies on the text "fatal". */
async function openWithApi(browser, directives) {
  const api = await startBackend(({ body }, response) =>
    body === '"fatal"' ? response.destroy() : response.end(),
  );
  const site = await startSite("{ transport: httpTransport({ url: '/api' }) }");
  const nginx = await startNginx(
    `location / { proxy_pass ${site.url}; } location /api { ${directives} proxy_pass ${api.url}; }`,
    { http: 'limit_req_zone $binary_remote_addr zone=api:1m rate=4r/s;' },
  );
  return { api, tab: await openTab(browser, nginx.url) };
}

const sendAll = (tab, ...texts) =>
  tab.evaluate((texts) => Promise.all(texts.map((text) => client.send('main', text).settled)), texts);
const posted = ({ requests }) => requests.filter(({ method }) => method === 'POST').map(({ body }) => body);

describe.runIf(hasNginx('the tests of sends and uploads behind a proxy'))('behind nginx', () => {
  test.for([503, 429])(
    'without dedup, sends get through a rate limit that answers %i and counts the probe',
    async (status, { browser }) => {
      const { api, tab } = await openWithApi(browser, `limit_req zone=api; limit_req_status ${status};`);
      expect(await sendAll(tab, 'one', 'two')).toEqual(['sent', 'sent']);
      expect(posted(api)).toEqual(['"one"', '"two"']);
    },
  );

  test('without dedup, sends wait while the server is down, and one that it dies on is in doubt', async ({
    browser,
  }) => {
    const { api, tab } = await openWithApi(browser, '');
    await api.stop();
    const settled = sendAll(tab, 'one', 'fatal');
    await expect.poll(() => tab.evaluate(() => client.status.error?.code)).toBe('http-502');
    await api.start();
    expect(await settled).toEqual(['sent', 'unknown']);
    expect(posted(api)).toEqual(['"one"', '"fatal"']);
  });

  test.for([
    ['its default body limit', '', 2 * MIB + 5, MIB],
    ['a body limit of 300 kB', 'client_max_body_size 300k;', 700_000, MIB / 4],
  ])('an upload fits %s', async ([, limit, size, chunk], { browser }) => {
    const { upload, requests } = await openBehindNginx(
      browser,
      "'/files'",
      (app) => `${limit} location /files { proxy_pass ${app}; }`,
    );
    expect(await upload(size)).toBeUndefined();
    expect(requests.filter(([method]) => method === 'POST')).toHaveLength(1);

    // The next upload starts with the size that worked.
    requests.length = 0;
    expect(await upload(chunk + 1)).toBeUndefined();
    expect(requests).toEqual([
      ['POST', 0],
      ['PATCH', chunk],
      ['PATCH', 1],
    ]);
  });

  test('an upload works where /api/files is mapped to /files', async ({ browser }) => {
    const { upload, requests } = await openBehindNginx(
      browser,
      "'/api/files'",
      (app) => `location /api/ { proxy_pass ${app}/; proxy_redirect off; }`,
    );
    expect(await upload(1_000_001)).toBeUndefined();
    expect(requests.map(([method]) => method)).toEqual(['POST', 'HEAD', 'PATCH']);
  });

  test('an upload whose address leads nowhere fails once, and names it', async ({ browser }) => {
    const { upload, requests } = await openBehindNginx(
      browser,
      "'/upload'",
      (app) =>
        `location = /upload { proxy_pass ${app}/files; proxy_redirect off; } location /files { return 404; }`,
    );
    expect(await upload(1_000_001)).toEqual({
      code: 'upload-failed',
      message: expect.stringMatching(/404, at http.*\/files\/\w+/),
    });
    expect(requests).toHaveLength(1);
  });

  test('an upload waits for Retry-After, even if a tab is focused meanwhile', async ({ browser }) => {
    const { app, tab, upload } = await openBehindNginx(
      browser,
      "'/files'",
      (app) => `location /files { proxy_pass ${app}; }`,
    );
    const times = [];
    app.intercept = (_request, response) =>
      times.push(performance.now()) === 1 && Boolean(response.writeHead(429, { 'retry-after': '1' }).end());
    await tab.evaluate(() => setInterval(() => dispatchEvent(new Event('focus')), 50));
    expect(await upload(10)).toBeUndefined();
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });
});
