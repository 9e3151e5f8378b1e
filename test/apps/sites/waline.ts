import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { startPostgres } from '../../support/postgres.ts';

/** The package has no schema. These are the columns that it reads and writes. */
const SCHEMA = `
  CREATE TABLE wl_comment (id serial PRIMARY KEY, user_id int, comment text, ip text, link text, mail text,
    nick text, pid int, rid int, sticky boolean, status text, "like" int, ua text, url text,
    insertedat timestamptz DEFAULT now(), createdat timestamptz DEFAULT now(), updatedat timestamptz DEFAULT now());
  CREATE TABLE wl_users (id serial PRIMARY KEY, display_name text, email text, password text, type text,
    label text, url text, avatar text, "2fa" text, createdat timestamptz, updatedat timestamptz);`;

const client = (name: string) =>
  readFileSync(join(import.meta.dirname, '../node_modules/@waline/client/dist', name));

/** The comments are on another origin than the blog, and only they have the outage. */
export async function waline({ programs, front }) {
  const postgres = await startPostgres();
  programs.atEnd(() => postgres.stop());
  await postgres.query(SCHEMA);
  const blog = createServer(({ url }, response) => {
    const send = (type: string, body) => response.writeHead(200, { 'content-type': type }).end(body);
    if (url === '/waline.js') return send('text/javascript', client('waline.js'));
    if (url === '/waline.css') return send('text/css', client('waline.css'));
    if (url !== '/') return send('application/json', '{"services":[]}');
    const options = { el: '#comments', serverURL: front.origin, lang: 'en', emoji: false, search: false };
    send(
      'text/html; charset=utf-8',
      `<link rel="stylesheet" href="/waline.css"><div id="comments"></div>
       <script type="module">import { init } from '/waline.js'; init(${JSON.stringify(options)});</script>`,
    );
  });
  const origin = `http://localhost:${await programs.listen(blog)}`;
  const server = fork(join(import.meta.dirname, 'waline-server.ts'), {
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
  programs.atEnd(() => server.kill());
  [front.target] = await once(server, 'message');

  return {
    comment: {
      origin,
      open: (page) => page.goto(origin),
      async send(page, text) {
        await page.locator('textarea').fill(text);
        await page.getByRole('button', { name: 'Submit' }).click();
      },
      shows: (page, text) => page.locator('.wl-card', { hasText: text }),
      stored: async () => JSON.stringify(await postgres.query('SELECT comment FROM wl_comment')),
    },
  };
}
