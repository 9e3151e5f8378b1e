import { afterAll, beforeAll, describe, expect } from 'vitest';
import { filesOf } from '../docs/samples.ts';
import { openTab, startSiteWithWorker } from '../package/http-site.ts';
import { test } from '../support/fixtures.ts';
import { findSynapse, startSynapse } from './synapse.ts';

const program = findSynapse();

describe.skipIf(!program)("the docs' Matrix worker, against the real Synapse", () => {
  let synapse;
  beforeAll(async () => {
    synapse = await startSynapse(program);
  });
  afterAll(() => synapse?.stop());

  async function call(token, method: string, path: string, body?) {
    const headers = token && { authorization: `Bearer ${token}` };
    const url = `${synapse.url}/_matrix/client/v3${path}`;
    return (await fetch(url, { method, headers, body: JSON.stringify(body) })).json();
  }

  test.for([
    ['the same login', 'sent', 'ann'],
    ['a new login', 'unknown', 'bob'],
  ])(
    'a send whose reply is lost makes one event, and under %s ends as %s',
    async ([, state, user], { browser }) => {
      const password = 'test';
      const account = { username: user, password, auth: { type: 'm.login.dummy' } };
      let { access_token: token } = await call(undefined, 'POST', '/register', account);
      const { room_id: room } = await call(token, 'POST', '/createRoom', {});
      async function timeline() {
        const { chunk } = await call(token, 'GET', `/rooms/${room}/messages?dir=f&limit=100`);
        return chunk.filter(({ type }) => type === 'm.room.message').map(({ content }) => content.body);
      }

      let losesReplies = true;
      const worker = filesOf('docs/http.md')['matrix.worker.js'];
      const site = await startSiteWithWorker(worker, async ({ method, url, headers, body }, response) => {
        const isLost = method === 'PUT' && losesReplies;
        const init = { method, headers: { authorization: headers.authorization }, body: body || undefined };
        const reply = await fetch(synapse.url + url, init);
        const text = await reply.text();
        if (isLost) response.destroy();
        else response.writeHead(reply.status).end(text);
      });
      const tab = await openTab(browser, site.url);
      const giveToken = () => tab.evaluate((token) => void Object.assign(window, { token }), token);
      await giveToken();
      const settled = tab.evaluate(
        (room) => client.send(room, { msgtype: 'm.text', body: 'hi' }).settled,
        room,
      );
      await expect.poll(timeline).toEqual(['hi']);

      if (state === 'unknown') {
        await call(token, 'POST', '/logout');
        const login = { type: 'm.login.password', identifier: { type: 'm.id.user', user }, password };
        token = (await call(undefined, 'POST', '/login', login)).access_token;
        await giveToken();
      }
      losesReplies = false;
      expect(await settled).toBe(state);
      expect(await timeline()).toEqual(['hi']);
    },
  );
});
