import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Extension, press } from '../support/extension.ts';
import { queueOf } from '../support/extension-site.ts';
import { startPostgres } from '../support/postgres.ts';
import { TcpProxy } from '../support/proxy.ts';

/** The package has no schema. These are the columns that it reads and writes. */
const SCHEMA = `
  CREATE TABLE wl_comment (id serial PRIMARY KEY, user_id int, comment text, ip text, link text, mail text,
    nick text, pid int, rid int, sticky boolean, status text, "like" int, ua text, url text,
    insertedat timestamptz DEFAULT now(), createdat timestamptz DEFAULT now(), updatedat timestamptz DEFAULT now());
  CREATE TABLE wl_users (id serial PRIMARY KEY, display_name text, email text, password text, type text,
    label text, url text, avatar text, "2fa" text, createdat timestamptz, updatedat timestamptz);`;

const client = (name: string) =>
  readFileSync(join(import.meta.dirname, 'node_modules/@waline/client/dist', name));

let postgres;
let waline;
let proxy: TcpProxy;
let extension: Extension;
let origin: string;
let api: string;

const blog = createServer(({ url }, response) => {
  const send = (type: string, body) => response.writeHead(200, { 'content-type': type }).end(body);
  if (url === '/waline.js') return send('text/javascript', client('waline.js'));
  if (url === '/waline.css') return send('text/css', client('waline.css'));
  if (url !== '/') return send('application/json', '{"services":[]}');
  const options = { el: '#comments', serverURL: api, lang: 'en', emoji: false, search: false };
  send(
    'text/html; charset=utf-8',
    `<link rel="stylesheet" href="/waline.css"><div id="comments"></div>
     <script type="module">import { init } from '/waline.js'; init(${JSON.stringify(options)});</script>`,
  );
});

beforeAll(async () => {
  postgres = await startPostgres();
  await postgres.query(SCHEMA);
  await once(blog.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${blog.address().port}`;
  waline = fork(join(import.meta.dirname, 'waline-server.ts'), {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    env: {
      PG_HOST: '127.0.0.1',
      PG_PORT: new URL(postgres.url).port,
      PG_DB: 'postgres',
      PG_USER: 'postgres',
      PG_PASSWORD: 'unused',
      IPQPS: '0',
      // Without these it calls outside hosts.
      AKISMET_KEY: 'false',
      AVATAR_PROXY: 'false',
      GRAVATAR_STR: `${origin}/avatar`,
      OAUTH_URL: `${origin}/oauth`,
    },
  });
  proxy = await TcpProxy.start((await once(waline, 'message'))[0]);
  api = `http://localhost:${proxy.port}`;
  extension = await Extension.launch();
});

afterAll(async () => {
  await extension?.close();
  await proxy?.close();
  waline?.kill();
  blog.close();
  await postgres?.stop();
});

const comments = async () =>
  (await postgres.query('SELECT comment FROM wl_comment ORDER BY id')).map((row) => row.comment);

async function comment(page, text: string) {
  await page.locator('textarea').fill(text);
  await page.getByRole('button', { name: 'Submit' }).click();
}

test('the real Waline gets a comment typed offline exactly once, after its tab has closed', async () => {
  await extension.allow(origin);
  const popup = await extension.popup(origin);
  await press(popup, 'Protect this site');
  await popup.getByText('Now send one message').waitFor();
  await expect
    .poll(() => popup.evaluate(async () => (await chrome.scripting.getRegisteredContentScripts()).length))
    .toBe(2);

  const page = await extension.context.newPage();
  await page.goto(origin);
  await comment(page, 'The first, to learn from');
  await page.locator('.wl-card').waitFor();
  await popup.getByText('This looks like Waline').waitFor();
  await extension.allow(api);
  await press(popup, 'Protect these messages');
  await popup.getByText('Nothing is waiting').waitFor();

  proxy.offline();
  await comment(page, 'Typed offline, 離線');
  await expect.poll(() => queueOf(popup)).toEqual(['Typed offline, 離線: Waiting']);
  await page.close();
  proxy.online();

  await popup
    .getByRole('region', { name: 'Delivered while you were away' })
    .getByText('Typed offline')
    .waitFor();
  await expect.poll(() => queueOf(popup)).toEqual([]);
  expect(await comments()).toEqual(['The first, to learn from', 'Typed offline, 離線']);
});
