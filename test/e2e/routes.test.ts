/** `routeTransport` in a browser, alone and as the socket's fallback, against the real server. */
import { randomBytes } from 'node:crypto';
import { describe, expect, test as plainTest, vi } from 'vitest';
import { Browser } from '../support/browser.ts';
import { startChatServer } from '../support/chat-server.ts';
import { Gateway } from '../support/gateway.ts';
import { hasNginx, startNginx } from '../support/nginx.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { Site } from '../support/site.ts';
import { numbered, send, sent, states, texts, until } from '../support/world.ts';

/** Most of these wait for the worker's own timers, so they run side by side. */
const test = plainTest.extend({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const browser = await Browser.launch();
      await use(browser);
      await browser.close();
    },
    { scope: 'file' },
  ],
  async lab({ browser }, use) {
    const cleanUps = [];
    const keep = (thing, close = () => thing.close()) => cleanUps.push(close) && thing;
    await use({
      onFinished: (close) => cleanUps.push(close),
      async server(options) {
        const server = await startChatServer(options);
        return keep(server, () => server.stop());
      },
      gateway: async (...servers) => keep(await Gateway.start(...servers.map(({ port }) => port))),
      site: async (globals) => keep(await Site.start(globals)),
      async visit(url) {
        const page = keep(await browser.context.newPage());
        await page.goto(url);
        return page;
      },
      /** `app.connections` lists what the status has been since the tab was first online. */
      async open({ url }, query = '') {
        const page = await this.visit(`${url}/?${query}`);
        await until(page, () => client.status.connection === 'online' && chat.loaded);
        await page.evaluate(() => {
          app.connections = new Set();
          setInterval(() => app.connections.add(client.status.connection), 5);
        });
        return page;
      },
      async expectEverywhere(server, pages, all) {
        for (const page of pages) {
          await vi.waitFor(async () => expect(await states(page)).toEqual(sent(all)), { timeout: 30_000 });
          expect(await page.evaluate(() => app.errors)).toEqual([]);
        }
        expect(await server.texts()).toEqual(all);
      },
    });
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  },
});

const connections = (page) => page.evaluate(() => [...app.connections]);
const listens = (gateway) => gateway.requests.flatMap((request) => request.listens ?? []);

async function start(lab, { socket = false, sockets = 'open', ...habits } = {}) {
  const server = await lab.server();
  const gateway = Object.assign(await lab.gateway(server), { sockets }, habits);
  const site = await lab.site({ ROUTE_URL: gateway.url, SOCKET_URL: socket ? gateway.url : undefined });
  return { server, gateway, site, page: await lab.open(site) };
}

/** Sends one message after another until stopped, and then returns them. */
async function keepSending(page) {
  await page.evaluate(() => {
    app.count = 0;
    app.sender = setInterval(() => chat.send({ text: `m${++app.count}` }), 150);
  });
  return async () => numbered('m', await page.evaluate(() => clearInterval(app.sender) ?? app.count));
}

describe.concurrent('the route', () => {
  test('carries 20 sends in one request, and updates, queries and signals', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab);
    const bob = await lab.open(await lab.site({ SOCKET_URL: server.socketUrl }), 'user=bob');
    const all = numbered('m', 20);
    await send(page, ...all);
    await lab.expectEverywhere(server, [page, bob], all);
    expect(gateway.sendRequests).toHaveLength(1);

    await send(bob, 'from bob');
    await lab.expectEverywhere(server, [page], [...all, 'from bob']);
    expect(await page.evaluate(() => client.query('sum', { counter: 'a' }))).toBe(0);
    const refusal = page.evaluate(() => client.query('sum', { counter: 'secret' }).catch(({ code }) => code));
    expect(await refusal).toBe('forbidden');
    const heard = [page, bob].map((each) =>
      each.evaluate(() => {
        const type = () => client.signal({ type: 'chat.typing', chat: 'general' });
        setInterval(type, 200);
        return new Promise((resolve) => client.onSignal(({ user }) => resolve(user)));
      }),
    );
    expect(await Promise.all(heard)).toEqual(['bob', 'ann']);
  });

  test('asks for a fresh token when the account is disconnected', async ({ lab }) => {
    const { server, page } = await start(lab);
    await server.disconnect('ann');
    await until(page, () => app.tokenRequests.includes(true) && client.status.connection === 'online');
  });

  test.runIf(hasNginx('the route behind nginx'))(
    'works behind nginx as it comes',
    async ({ lab, expect }) => {
      const server = await lab.server({ origins: [] });
      const gateway = await lab.gateway(server);
      const site = await lab.site({ ROUTE_URL: '/sync' });
      const directives = `location / { proxy_pass ${site.url}; } location /sync { proxy_pass ${gateway.url}; }`;
      const page = await lab.open(await startNginx(directives, lab));
      await server.post('general', 'ann', [{ text: 'pushed' }]);
      await expect.poll(() => texts(page)).toEqual(['pushed']);
      expect(listens(gateway)).toEqual(['stream']);

      // With its envelope, the largest payload is over nginx's limit on a body.
      const outcome = await page.evaluate(async (text) => {
        const handle = client.send('big', { type: 'echo', text });
        await handle.settled;
        return handle.error ?? handle.result.text === text;
      }, randomBytes(786_400).toString('base64'));
      expect(outcome).toBe(true);
    },
  );

  const SHARED_DATABASES = {
    async SQLite(lab) {
      const first = await lab.server();
      return [first, await lab.server({ dir: first.dir })];
    },
    async PostgreSQL(lab) {
      const postgres = await startPostgres();
      lab.onFinished(() => postgres.stop());
      return Promise.all([1, 2].map(() => lab.server({ databaseUrl: postgres.url })));
    },
  };

  test.for(hasPostgres('the route on PostgreSQL') ? ['SQLite', 'PostgreSQL'] : ['SQLite'])(
    'needs no sticky session with %s, on a host that cuts every response',
    async (database, { lab, expect }) => {
      const servers = await SHARED_DATABASES[database](lab);
      const gateway = await lab.gateway(...servers);
      const [ann, bob] = await Promise.all(
        ['ann', 'bob'].map(async (user) =>
          lab.open(await lab.site({ ROUTE_URL: gateway.url }), `user=${user}`),
        ),
      );
      gateway.cutAfterMs = 2000;
      // The streams that are open began before the limit.
      await expect
        .poll(async () => {
          for (const page of [ann, bob]) await page.evaluate(() => dispatchEvent(new Event('focus')));
          return listens(gateway).length;
        })
        .toBeGreaterThanOrEqual(4);

      const stop = await keepSending(ann);
      await expect.poll(() => listens(gateway).length).toBeGreaterThanOrEqual(8);
      for (const server of servers) await expect.poll(() => server.outcomes()).not.toEqual([]);
      for (const page of [ann, bob]) expect(await connections(page)).toEqual(['online']);

      await servers[1].kill();
      gateway.ports.pop();
      await lab.expectEverywhere(servers[0], [ann, bob], await stop());
    },
  );

  test('leaves no send in doubt in an outage, and after it waits for no welcome', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab);
    gateway.intercept = (_, response) => response.destroy();
    await server.disconnect('ann');
    await until(page, () => client.status.connection === 'offline');
    await send(page, 'waiting');
    const tries = listens(gateway).length;
    await expect.poll(() => listens(gateway).length).toBeGreaterThan(tries + 1);
    expect(gateway.sendRequests).toEqual([]);

    gateway.intercept = (_, __, { headers }) => headers['tabpost-listen'];
    await expect.poll(() => server.texts()).toEqual(['waiting']);
  });

  test('polls through a proxy that holds responses back', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab, { buffers: true });
    await send(page, 'one');
    await lab.expectEverywhere(server, [page], ['one']);
    await server.post('general', 'ann', [{ text: 'two' }]);
    await lab.expectEverywhere(server, [page], ['one', 'two']);
    expect(listens(gateway).slice(0, 3)).toEqual(['stream', 'once', 'poll']);
    expect(await connections(page)).toEqual(['online']);
  });
});

describe.concurrent('a proxy that answers in the place of the route', () => {
  const refuse = (response, status, headers = {}) => {
    const cors = {
      'access-control-allow-origin': response.req.headers.origin,
      'access-control-allow-credentials': 'true',
    };
    return response.writeHead(status, { ...cors, ...headers }).end('<h1>No</h1>');
  };
  const errors = (page) => page.evaluate(() => client.outbox.entries.map(({ error }) => error?.code));

  test('fails only the send that is too large for it', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab);
    gateway.intercept = (body, response) => body.includes('large') && refuse(response, 413);
    await send(page, 'one', 'two', 'large', 'three', 'four');
    const expected = [...sent(['one', 'two', 'three', 'four']), 'large:failed'];
    await expect.poll(async () => (await states(page)).sort()).toEqual(expected.sort());
    expect(await server.texts()).toEqual(['one', 'two', 'three', 'four']);
    expect(await errors(page)).toContain('request-too-large');
  });

  test('leaves in doubt a send that it refuses after an attempt with no answer', async ({ lab, expect }) => {
    const { gateway, page } = await start(lab);
    const statuses = [504];
    gateway.intercept = (body, response) =>
      body.includes('doubted') && refuse(response, statuses.pop() ?? 413);
    await send(page, 'doubted');
    await expect.poll(() => states(page)).toEqual(['doubted:unknown']);
  });

  test('holds up only the lane whose text a firewall dislikes, and loses nothing', async ({
    lab,
    expect,
  }) => {
    const { server, gateway, page } = await start(lab);
    gateway.intercept = (body, response) => body.includes('DROP TABLE') && refuse(response, 403);
    const other = await page.evaluate(() => {
      for (const text of ['before', 'DROP TABLE', 'after']) chat.send({ text });
      return client.send('other', { type: 'echo' }).settled;
    });
    expect(other).toBe('sent');
    await expect.poll(() => errors(page)).toContain('http-403');
    expect(await server.texts()).toEqual(['before']);
    expect(await connections(page)).toEqual(['online']);
    gateway.intercept = undefined;
    await lab.expectEverywhere(server, [page], ['before', 'DROP TABLE', 'after']);
  });

  test('gets no token or text to the page that it redirects to', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab);
    const signIn = await lab.gateway(server);
    gateway.intercept = (_, response) => refuse(response, 307, { location: signIn.url });
    await send(page, 'private');
    await until(page, () => client.status.error?.code === 'redirected');
    gateway.intercept = undefined;
    await lab.expectEverywhere(server, [page], ['private']);
    expect(signIn.requests).toEqual([]);
  });
});

/** Cookies ignore ports, so these run one at a time. */
describe('the route with cookies', () => {
  const signIn = (page, user) => page.evaluate((user) => cookieStore.set('user', user), user);

  async function startSignedIn(lab, user) {
    const gateway = await lab.gateway();
    const site = await lab.site({ ROUTE_URL: gateway.url });
    const server = await lab.server({ origins: [site.url] });
    gateway.ports.push(server.port);
    const blank = await lab.visit(`${site.url}/blank`);
    await signIn(blank, user);
    return { server, page: await lab.open(site, `cookie&user=${user}`) };
  }

  test('serves a listed origin, and nothing that another page sends with the same cookie', async ({
    lab,
  }) => {
    const { server, page } = await startSignedIn(lab, 'ann');
    const stranger = await lab.visit(`${(await lab.site({})).url}/blank`);
    const payload = { type: 'chat.send', chat: 'general', body: { text: 'not mine' } };
    const frames = [{ t: 'send', sends: [{ randomId: '0123456789abcdef', lane: 'general', payload }] }];
    const hello = { t: 'hello', version: 1, account: 'ann', device: 'd', epoch: 1, cursors: {}, frames };
    const post = ([url, body, mode]) =>
      fetch(url, {
        method: 'POST',
        mode,
        credentials: 'include',
        headers: { 'content-type': 'application/json' },
        body,
      }).then(
        (response) => response.text(),
        ({ name }) => name,
      );
    const request = [`${server.url}/sync`, JSON.stringify(hello)];

    expect(await stranger.evaluate(post, [...request, 'cors'])).toBe('TypeError');
    expect(await stranger.evaluate(post, [...request, 'no-cors'])).toMatch(/^(TypeError)?$/);
    await send(page, 'mine');
    await lab.expectEverywhere(server, [page], ['mine']);
    // The request itself was good.
    expect(await page.evaluate(post, [...request, 'cors'])).toContain('"status":"sent"');
  });

  test("keeps an account's sends while the cookie is another's", async ({ lab }) => {
    const { server, page } = await startSignedIn(lab, 'ann');
    await signIn(page, 'bob');
    await send(page, 'from ann');
    await until(page, () => client.status.error?.code === 'account-mismatch');
    expect(await server.texts()).toEqual([]);
    await signIn(page, 'ann');
    await lab.expectEverywhere(server, [page], ['from ann']);
    expect(await server.messages()).toMatchObject([{ from: 'ann' }]);
  });
});

describe.concurrent('the fallback', () => {
  const hasSocket = async (server, gateway, page) => {
    const before = gateway.sendRequests.length;
    await page.evaluate(() => client.send('probe', { type: 'echo' }).settled.then(() => undefined));
    return gateway.sendRequests.length === before && (await server.sockets()) === 1;
  };

  test('stays unused while sockets work', async ({ lab, expect }) => {
    const { server, gateway, page } = await start(lab, { socket: true });
    await send(page, 'one');
    await lab.expectEverywhere(server, [page], ['one']);
    expect(gateway.requests).toEqual([]);
  });

  test.for(['refused', 'hung', 'silent'])(
    'goes there and back where sockets are %s',
    async (sockets, { lab, expect }) => {
      const { server, gateway, page } = await start(lab, { socket: true, sockets });
      const stop = await keepSending(page);
      await expect.poll(() => gateway.sendRequests.length).toBeGreaterThan(1);
      gateway.sockets = 'open';
      await expect
        .poll(() => hasSocket(server, gateway, page), { timeout: 60_000, interval: 300 })
        .toBe(true);
      await lab.expectEverywhere(server, [page], await stop());
      expect(await connections(page)).not.toContain('offline');
    },
  );

  test('leaves a socket that goes silent after its welcome, with sends under way', async ({
    lab,
    expect,
  }) => {
    const server = await lab.server();
    const gateway = Object.assign(await lab.gateway(server), { sockets: 'welcome-only' });
    const page = await lab.open(await lab.site({ ROUTE_URL: gateway.url, SOCKET_URL: gateway.url }));
    const all = numbered('m', 5);
    await send(page, ...all);
    await lab.expectEverywhere(server, [page], all);
    expect(gateway.sendRequests).not.toEqual([]);
  });
});
