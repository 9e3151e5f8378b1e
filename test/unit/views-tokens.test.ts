// @vitest-environment jsdom
import { TabpostError } from 'tabpost';
import { beforeEach, expect, test, vi } from 'vitest';
import { fakeClock, listOf, pass, start } from '../support/row-server.ts';

beforeEach(fakeClock);

const UNAUTHORIZED = new TabpostError('unauthorized', 'Sign in again.');

/** A server that takes only its newest token, and a page that gets that one when `fetchesToken` says so. */
async function startGuarded(refusal, fetchesToken) {
  const tokens = { server: 'first', page: 'first' };
  const getToken = vi.fn((request) => {
    if (fetchesToken(request)) tokens.page = tokens.server;
    return tokens.page;
  });
  async function read({ token }) {
    if ((await token()) !== tokens.server) throw refusal;
    return { updates: [{ id: 1, text: tokens.server }] };
  }
  const view = listOf(new Map(), { load: (_key, _params, context) => read(context) });
  const server = await start({ view, getToken, query: read });
  tokens.server = 'second';
  return Object.assign(server, { getToken });
}

test('a load that throws `unauthorized` runs again with a fresh token', async () => {
  const { opened, shown } = await startGuarded(UNAUTHORIZED, ({ refresh }) => refresh);
  await opened.load();
  expect(shown).toEqual(['first', 'second']);
});

test('so does a query', async () => {
  const { client } = await startGuarded(UNAUTHORIZED, ({ refresh }) => refresh);
  expect(await client.query('rows')).toEqual({ updates: [{ id: 1, text: 'second' }] });
});

test('a fresh token that is refused too fails the load', async () => {
  const { opened, getToken } = await startGuarded(UNAUTHORIZED, () => false);
  await expect(opened.load()).rejects.toMatchObject({ code: 'unauthorized' });
  expect(getToken.mock.calls.flat()).toEqual([{ refresh: false }, { refresh: true }]);
});

test('after any other error, the next load has the token that the page has by then', async () => {
  const { opened, shown, getToken } = await startGuarded(new Error('The server answered 401.'), () => true);
  await expect(opened.load()).rejects.toMatchObject({ code: 'load-failed' });
  await pass(1);
  await opened.load();
  expect(shown).toEqual(['first', 'second']);
  expect(getToken).not.toHaveBeenCalledWith({ refresh: true });
});
