import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { isRetry } from '../../src/extension/host/retries.ts';
import { placeOf } from '../../src/extension/host/sender.ts';
import { hostPatterns } from '../../src/extension/hosts.ts';
import { redactPayload } from '../../src/extension/payload.ts';
import { peek } from '../../src/extension/read-reply.ts';
import { guarantee } from '../../src/extension/rules/describe.ts';
import { exportRules, importRules, parseRules } from '../../src/extension/rules/file.ts';
import { proposeForFrame, proposeForPress } from '../../src/extension/rules/learn.ts';
import { matchUrl, read } from '../../src/extension/rules/match.ts';
import { findReadyRule } from '../../src/extension/rules/ready.ts';
import { isLike, looksGood, shapeOf } from '../../src/extension/rules/reply.ts';
import { isSignInAddress, loginCookies, tokensIn } from '../../src/extension/rules/secrets.ts';

const RULE = {
  name: 'Chat',
  method: 'POST',
  url: 'https://chat.example/api/rooms/:room/send',
  text: 'body.text',
};
const parse = (fields) => parseRules(JSON.stringify([{ ...RULE, ...fields }]));

describe('rules as text', () => {
  test.each([
    [{ url: 'https://chat.example/*' }, 'rules[0].url: must not contain "*"'],
    [{ url: 'https://chat.example/:a/:b' }, 'rules[0].url: would match almost every request'],
    [{ url: '/api/send' }, 'rules[0].url: must be a full address'],
    [{ url: 'file:///etc/send' }, 'rules[0].url: must be a full address'],
    [{ url: undefined }, 'rules[0].url: is missing'],
    [{ method: 'GET' }, 'rules[0].method: must be POST, PUT or PATCH'],
    [{ kind: 'ws' }, 'rules[0].kind: must be "http" or "socket"'],
    [{ text: 'text' }, 'rules[0].text: must look like "body.text"'],
    [{ when: { op: 'send' } }, 'rules[0].when.op: must look like'],
    [{ lane: 'path.chat' }, 'rules[0].lane: needs ":chat"'],
    [{ maxAgeSeconds: '60' }, 'rules[0].maxAgeSeconds: must be a number'],
    [{ maxAge: 60 }, 'rules[0].maxAge: is not a known field'],
    [{ dedupWindowSeconds: 60 }, 'rules[0].dedupWindowSeconds: needs "id"'],
    [{ addIdHeader: 'Idempotency-Key' }, 'rules[0].addIdHeader: needs "dedupWindowSeconds"'],
    [
      { identity: { url: '//other.example/me', user: 'body.id' } },
      'rules[0].identity.url: must be on https://chat.example',
    ],
  ])('%j is refused with the name of its field', (fields, message) => {
    expect(() => parse(fields)).toThrow(message);
  });

  test('letter case, stray spaces, a BOM and CRLF change nothing', () => {
    const sites = [{ origin: 'https://chat.example', rules: [RULE] }];
    const typed = exportRules(sites)
      .replace('"POST"', '" post "')
      .replaceAll('https://chat.example', ' HTTPS://Chat.Example');
    expect(importRules(`\ufeff${typed.replaceAll('\n', '\r\n')}`)).toEqual(sites);
  });

  test('a file that is not JSON, is too large, or repeats a site or a name says so', () => {
    const site = { origin: 'https://chat.example', rules: [RULE] };
    expect(() => importRules('{"version": 1,}')).toThrow('not valid JSON');
    expect(() => importRules(' '.repeat(3e6))).toThrow('at most 2 MB');
    expect(() => importRules(exportRules([site, site]))).toThrow('sites[1].origin');
    expect(() => parseRules(JSON.stringify([RULE, RULE]))).toThrow('rules[1].name');
  });

  test('only a server that commits the id with the message is promised exactly once', () => {
    const cached = { ...RULE, id: 'body.id', dedupWindowSeconds: 30 };
    for (const rule of [RULE, cached]) expect(guarantee(rule).title).not.toMatch(/once/);
    expect(guarantee({ ...cached, dedupCommitted: true })).toEqual({
      title: expect.stringContaining('exactly once'),
      detail: expect.stringContaining('30 seconds'),
    });
  });
});

describe('matching', () => {
  test.each([
    ['https://chat.example/api/rooms/7/send?x=1', { room: '7' }],
    ['https://chat.example/api/rooms/7/send/', { room: '7' }],
    ['https://chat.example/api/rooms/7/send/more', undefined],
    ['https://chat.example/api/rooms//send', undefined],
    ['https://chat.example/api/rooms/%2e%2e%2fadmin/send', undefined],
    ['https://chat.example:8443/api/rooms/7/send', undefined],
    ['https://chat.exam/api/rooms/7/send', undefined],
    ['http://chat.example/api/rooms/7/send', undefined],
  ])('%s gives %j', (url, parts) => {
    expect(matchUrl(RULE.url, new URL(url))).toEqual(parts);
  });

  test("a rule's query must be there exactly once", () => {
    const matches = (query) =>
      !!matchUrl('https://a.example/?do=say', new URL(`https://a.example/?${query}`));
    expect(['do=say&x=1', 'x=1', 'do=say&do=delete'].map(matches)).toEqual([true, false, false]);
  });

  test('a locator reads lists, keys with dots and headers in any case, and nothing inherited', () => {
    const fields = { body: { list: [{ 'm.text': 'hi' }] }, header: { 'x-id': '1' } };
    const locators = ['body.list.0.m.text', 'header.X-Id', 'body.constructor.name', 'body.list'];
    expect(locators.map((locator) => read(fields, locator))).toEqual(['hi', '1', undefined, undefined]);
  });
});

describe('learning', () => {
  const reply = { status: 200, type: 'application/json', text: '{"id":1}' };
  const learn = (method, url, body) =>
    proposeForPress([{ method, url: new URL(url), fields: { body }, repliesBefore: 0, reply }], 'hi');

  test('a learned rule has the id and the lane, no token, and never a dedup window', () => {
    const body = { operationName: 'Send', variables: { channelId: 'c1', words: 'hi', nonce: '1234567890' } };
    expect(learn('POST', 'https://a.example/graphql?token=secret', body).rule).toEqual({
      name: 'POST /graphql Send',
      method: 'POST',
      url: 'https://a.example/graphql',
      when: { 'body.operationName': 'Send' },
      has: ['body.variables.words'],
      text: 'body.variables.words',
      reply: { status: 200, type: 'application/json', kind: 'json', keys: ['id'] },
      lane: 'body.variables.channelId',
      id: 'body.variables.nonce',
    });
  });

  test.each([
    ['/api/login', { user: 'hi' }],
    ['/api/session', { user: 'hi', password: 'x' }],
    ['/api/session', { 'user[name]': 'hi', 'user[pwd]': 'x' }],
    ['/api/order', { message: 'hi', card: { cardNumber: '4' } }],
    ['/checkout/note', { message: 'hi' }],
    ['/api/metrics', { event: 'click' }],
  ])('nothing is proposed for %s with %j', (path, body) => {
    expect(learn('POST', `https://a.example${path}`, body)).toBeUndefined();
  });

  test.each([
    [
      'Matrix',
      'PUT',
      '/_matrix/client/r0/rooms/!a%3Ab/send/m.room.message/m1.2',
      { body: 'hi', msgtype: 'm.text' },
      1800,
    ],
    ['Mastodon', 'POST', '/api/v1/statuses', { status: 'hi', visibility: 'public' }, 3600],
    ['Mattermost', 'POST', '/chat/api/v4/posts', { message: 'hi', channel_id: 'c' }, 30],
    ['Waline', 'POST', '/api/comment?lang=en', { comment: 'hi', url: '/', ua: 'x' }, undefined],
  ])(
    "%s's request is offered its ready rule, which is valid and matches it",
    (name, method, path, body, seconds) => {
      const url = `https://a.example${path}`;
      const { rule, ready } = learn(method, url, body);
      expect([rule.name, ready, rule.dedupWindowSeconds]).toEqual([name, true, seconds]);
      // Each of these has a server, or a version, that keeps its ids in a cache.
      expect(guarantee(rule).title).not.toMatch(/once/);
      expect(parseRules(JSON.stringify([rule]))).toEqual([rule]);
      expect(matchUrl(rule.url, new URL(url))).toBeDefined();
    },
  );

  test.each([
    ['m.call.invite', { call_id: '1' }],
    ['m.room.message', { msgtype: 'm.key.verification.request', body: 'Verify' }],
  ])("Matrix's %s with %j is not held", (type, body) => {
    const url = new URL(`https://a.example/_matrix/client/v3/rooms/!a/send/${type}/1`);
    expect(findReadyRule('PUT', url, { body })).toBeUndefined();
  });

  test("another app's /api/comment is not taken for Waline", () => {
    expect(learn('POST', 'https://a.example/api/comment', { comment: 'hi' }).ready).toBe(false);
  });

  test('a frame is learned only if it holds what the user typed', () => {
    const url = new URL('wss://a.example/socket.io/?EIO=4&sid=secret');
    expect(proposeForFrame(url, '42/irc,7["input",{"target":2,"text":"hi"}]', 'hi').rule).toMatchObject({
      url: 'wss://a.example/socket.io/',
      when: { 'body.0': 'input' },
      text: 'body.1.text',
    });
    expect(proposeForFrame(url, '{"text":"ping"}', 'hi')).toBeUndefined();
  });
});

test.each([
  ['the same id, from a page opened since', { call: 'answered' }, { hasId: true, page: 'b' }, true],
  ['the same id, typed again', { call: 'held', typed: '1' }, { hasId: true, typed: '2' }, false],
  ['after an abort', { call: 'abandoned' }, {}, true],
  ['after an abort, typed again', { call: 'abandoned', typed: '1' }, { typed: '2' }, false],
  ['after an abort, in another page', { call: 'abandoned' }, { page: 'b' }, false],
  ['after an answer', { call: 'answered' }, {}, false],
  ['while a typed one is held, untouched', { call: 'held', typed: '1' }, { typed: '1' }, true],
  ["while a script's is held", { call: 'held' }, {}, false],
])('an identical request %s: is it a retry? %j %j %s', (_, earlier, next, expected) => {
  const arrival = { page: 'a', hasId: false };
  expect(isRetry({ ...arrival, ...earlier }, { ...arrival, ...next })).toBe(expected);
});

describe('a reply with the usual status and type', () => {
  const action = (result) => `0:{"a":"$@1","f":"","b":"build"}\n1:${result}\n`;
  const replyOf = (type, [body, headers, status = 200]) => {
    const response = new Response(body, { status, headers: { 'content-type': type, ...headers } });
    return peek(Object.defineProperty(response, 'url', { value: 'https://a.example/send' }));
  };
  const redirect = (to) => [action('"$undefined"'), { 'x-action-redirect': `${to};push` }, 303];

  test.each([
    ['a word', 'text/plain', ['OK'], ['OK\n'], ['Back soon']],
    ['an id', 'text/html', ['17'], ['18'], ['0']],
    ['nothing', 'text/html', [''], [''], ['<b>Too long</b>']],
    ['a verdict', 'application/json', ['{"status":"ok"}'], ['{"status":"ok"}'], ['{"status":"spam"}']],
    [
      'a flag',
      'application/json',
      ['{"status":1,"msg":"a"}'],
      ['{"status":1,"msg":"b"}'],
      ['{"status":0,"msg":"c"}'],
    ],
    ['a code', 'application/json', ['{"code":"OK"}'], ['{"code":"OK"}'], ['{"code":"TOO_LONG"}']],
    [
      'a null in GraphQL',
      'application/json',
      ...['{"id":1}', '{"id":2}', 'null'].map((note) => [`{"data":{"add":{"note":${note}}}}`]),
    ],
    [
      'a union in GraphQL',
      'application/json',
      ...['Note', 'Note', 'Denied'].map((name) => [`{"data":{"add":{"__typename":"${name}"}}}`]),
    ],
    ['a fragment', 'text/html', ['<p>Thanks!</p>'], ['<p>Thanks again!</p>'], ['<h1>Down</h1>']],
    [
      'a sign-in form',
      'text/html',
      ...['Thanks', 'Thanks', '<input type="password">'].map((body) => [`<title>Site</title>${body}`]),
    ],
    ["htmx's redirect", 'text/html', [''], [''], ['', { 'hx-redirect': '/login' }]],
    [
      "a server action's result",
      'text/x-component',
      [action('{"id":1}')],
      [action('{"id":2}')],
      [action('{"error":"No"}')],
    ],
    [
      "a server action's redirect",
      'text/x-component',
      redirect('/notes/1'),
      redirect('/notes/2'),
      redirect('/login'),
    ],
  ])('is told from a success by %s', async (_, type, ...given) => {
    const [first, good, bad] = await Promise.all(given.map((each) => replyOf(type, each)));
    const learned = shapeOf(first, 'hello');
    expect([looksGood(first), isLike(learned, good, 'hello'), isLike(learned, bad, 'hello')]).toEqual([
      true,
      true,
      false,
    ]);
  });
});

test("a frame belongs to its tab's site, and a private window and a container to none", () => {
  const tab = { id: 1, url: 'https://top.example/page' };
  const sender = { origin: 'https://a.example', frameId: 3, tab };
  expect(placeOf(sender)).toMatchObject({ site: 'https://top.example', origin: 'https://a.example' });
  for (const other of [
    { ...tab, incognito: true },
    { ...tab, cookieStoreId: 'firefox-container-1' },
    undefined,
  ])
    expect(placeOf({ ...sender, tab: other })).toBeUndefined();
});

test('a topic about signing in is no sign-in, and a conversation is no token', () => {
  const signsIn = (path) => isSignInAddress(new URL(path, 'https://a.example'));
  const real = [
    '/wp-login.php',
    '/users/sign_in',
    '/session/new',
    '/?title=Special:UserLogin',
    '/?do=logout',
  ];
  const topics = [
    '/t/42-login-problem',
    '/t/cant-sign-in',
    '/?title=Talk:Login',
    '/rooms/login-team/messages',
  ];
  expect([...real, ...topics].filter(signsIn)).toEqual(real);
  expect(tokensIn('body', Object.entries({ sessionId: 'a', token: 'b' }))).toEqual({ 'body.token': 'b' });
});

test('a site needs its hosts and their parent domains, and an address has no parent', () => {
  expect(
    hostPatterns({
      origin: 'http://127.0.0.1:8080',
      rules: [{ ...RULE, url: 'https://api.chat.example/send' }],
    }),
  ).toEqual(['*://127.0.0.1/*', '*://api.chat.example/*', '*://chat.example/*']);
});

test.each([
  [
    ['!x', 'jwt', '_ga', '!__cf_bm', 'csrftoken', 'theme'],
    ['x', 'jwt'],
  ],
  [['u', '_ga', 'csrftoken'], ['u']],
])('of the cookies %j, where ! marks HttpOnly, the login is %j', (names, login) => {
  const cookies = names.map((name) => ({ name: name.replace('!', ''), httpOnly: name.startsWith('!') }));
  expect(loginCookies(cookies).map(({ name }) => name)).toEqual(login);
});

test.each([
  ['application/json', '{"text":"hi","_csrf":"SECRET"}'],
  ['application/x-www-form-urlencoded', 'text=hi&authenticity_token=SECRET'],
  ['text/plain', 'hi SECRET'],
])('a %s payload is shown without its credentials', (type, body) => {
  const headers = { 'content-type': type, authorization: 'SECRET', 'x-auth-key': 'SECRET' };
  const payload = {
    url: 'https://a.example/?access_token=SECRET',
    headers,
    body,
    text: 'hi',
    login: { cookieStamp: 'SECRET' },
  };
  expect(JSON.stringify(redactPayload(payload))).toMatch(/^(?!.*SECRET).*"text":"hi"/);
});

test('the rules in the manual are valid', () => {
  const manual = readFileSync(new URL('../../docs/extension.md', import.meta.url), 'utf8');
  expect(importRules(/```json(.*?)```/s.exec(manual)[1])[0].rules).toHaveLength(2);
});
