import { expect, onTestFinished, test, vi } from 'vitest';
import { httpOutcome, readReply } from '../../src/transports/http/outcome.ts';
import { retryAfterMs } from '../../src/transports/http/retry-after.ts';

const JSON_TYPE = { 'content-type': 'application/json' };
const HTML_TYPE = { 'content-type': 'text/html; charset=utf-8' };
const outcomeOf = async (status, body = null, headers = {}, mayBeRunning = false) =>
  httpOutcome(await readReply(new Response(body, { status, headers })), mayBeRunning);

test.for([
  [201, '{"id":7}', JSON_TYPE, { id: 7 }],
  [200, '\uFEFF{"id":7}\r\n', {}, { id: 7 }],
  [200, '{"html":"<p>hi</p>"}', HTML_TYPE, { html: '<p>hi</p>' }],
  [200, 'OK', HTML_TYPE, undefined],
  [200, '', JSON_TYPE, undefined],
  [204, null, {}, undefined],
])('%i with the body %j is sent', async ([status, body, headers, result]) => {
  expect(await outcomeOf(status, body, headers)).toEqual({ status: 'sent', result });
});

test.for([
  [200, '<!DOCTYPE html><title>Wi-Fi</title>', {}, 'unexpected-page'],
  [200, '\n<meta http-equiv="refresh" content="0;/login">', HTML_TYPE, 'unexpected-page'],
  [200, '{"id":', JSON_TYPE, 'invalid-reply'],
  [303, null, { location: '/login' }, 'redirected'],
])(
  '%i with the body %j is neither a success nor known to be unsent',
  async ([status, body, headers, code]) => {
    expect(await outcomeOf(status, body, headers)).toEqual({
      status: 'retry',
      error: expect.objectContaining({ code }),
    });
  },
);

test.for([401, 407, 421, 425, 429, 511, 521, 523, 525, 526, 530])(
  '%i is temporary, and certainly unsent',
  async (status) => {
    expect(await outcomeOf(status)).toMatchObject({ status: 'retry', unsent: true });
  },
);

test.for([408, 499, 500, 502, 503, 504, 520, 522, 524])(
  '%i is temporary, and may have taken effect',
  async (status) => {
    const outcome = await outcomeOf(status, null, { 'retry-after': '2' });
    expect(outcome).toEqual({
      status: 'retry',
      waitMs: 2000,
      error: expect.objectContaining({ code: `http-${status}` }),
    });
  },
);

test.for([
  ['<center><h1>503 Service Temporarily Unavailable</h1></center>\r\n<hr><center>nginx</center>', true],
  ['<h1>503 Service Unavailable</h1>\nNo server is available to handle this request.', true],
  ['no healthy upstream', true],
  [
    'upstream connect error or disconnect/reset before headers. reset reason: connection termination',
    undefined,
  ],
  ['<h1>Service Temporarily Unavailable</h1><address>Apache Server</address>', undefined],
  ['{"message":"The mailer has no healthy upstream"}', undefined],
])('a 503 that says %j is known to be unsent: %s', async ([body, unsent]) => {
  const outcome = await outcomeOf(503, body);
  expect([outcome.status, outcome.unsent]).toEqual(['retry', unsent]);
});

test.for([
  [{ errors: [{ message: 'No.', locations: [] }] }, 'rejected'],
  [{ errors: [{ message: 'No.' }], data: null }, 'unknown'],
  [{ errors: [{ message: 'No.' }], data: { post: null }, extensions: {} }, 'unknown'],
  [{ errors: [{ message: 'No.' }], data: { post: { id: 7, author: null } } }, 'sent'],
  [{ errors: [], data: null }, 'sent'],
  [{ id: 7, errors: [{ message: 'Row 3 was skipped.' }] }, 'sent'],
])('the GraphQL answer %j in a 200 is %s', async ([body, status]) => {
  const outcome = await outcomeOf(200, JSON.stringify(body), JSON_TYPE);
  expect([outcome.status, outcome.error?.message]).toEqual([status, status === 'sent' ? undefined : 'No.']);
});

test.for([400, 403, 404, 409, 410, 413, 422])('%i is permanent', async (status) => {
  expect(await outcomeOf(status, '{"code":"unauthorized"}')).toMatchObject({
    status: 'rejected',
    error: { code: `http-${status}` },
  });
});

test.for([
  ['Authentication credentials were not provided.', { status: 'retry', error: { code: 'unauthorized' } }],
  ['Not authenticated', { status: 'retry', error: { code: 'unauthorized' } }],
  ['You do not have permission to perform this action.', { status: 'rejected' }],
])('a 403 waits for a sign-in only if it says that nobody is signed in: %s', async ([detail, outcome]) => {
  expect(await outcomeOf(403, JSON.stringify({ detail }))).toMatchObject(outcome);
});

test('a 409 is temporary only with a sign that the first request is still running', async () => {
  const outcomes = await Promise.all([
    outcomeOf(409, '{"title":"A request is outstanding for this Idempotency-Key"}'),
    outcomeOf(409, '{"error":{"code":"idempotency_key_in_use"}}'),
    outcomeOf(409, 'A previous request is still in progress for this key.'),
    outcomeOf(409, '{"detail":"Request already pending for idempotency key \'a\'"}'),
    outcomeOf(409, null, { 'retry-after': '0' }),
    outcomeOf(409, null, {}, true),
    outcomeOf(409, '{"message":"This email is in use"}'),
    outcomeOf(409, '{"message":"A friend request is already pending"}'),
    outcomeOf(409, '{"message":"This idempotency key was used with another body"}'),
  ]);
  expect(outcomes.map(({ status }) => status)).toEqual([
    ...Array(6).fill('retry'),
    ...Array(3).fill('rejected'),
  ]);
  expect(outcomes.some(({ unsent }) => unsent)).toBe(false);
});

test.for([
  ['{"code":"too-long","message":"Shorten it."}', 'too-long', 'Shorten it.'],
  ['{"error":{"code":"card","message":"Declined."}}', 'card', 'Declined.'],
  ['{"errcode":"M_FORBIDDEN","error":"No."}', 'M_FORBIDDEN', 'No.'],
  ['{"code":12,"title":"Bad","detail":"No title."}', 'http-400', 'No title.'],
  ['{"text":["Too long."]}', 'http-400', 'text: Too long.'],
  ['{"non_field_errors":["Not unique."]}', 'http-400', 'Not unique.'],
  ['["Closed."]', 'http-400', 'Closed.'],
  ['{"errors":{"name":["is blank"]}}', 'http-400', 'name: is blank'],
  ['{"errors":[{"detail":"No name."}]}', 'http-400', 'No name.'],
  ['{"detail":[{"loc":["body"],"msg":"Field required"}]}', 'http-400', 'Field required'],
  ['{"message":["name is empty"],"error":"Bad Request"}', 'http-400', 'name is empty'],
  ['{"title":["Required."]}', 'http-400', 'title: Required.'],
  ['{"error":"Taken.","suggestions":["ann2"]}', 'http-400', 'Taken.'],
  ['{"ids":[1,2]}', 'http-400', 'The server answered with status 400.'],
  ['<h1>Bad request</h1>', 'http-400', 'The server answered with status 400.'],
])('the error in %s is read', async ([body, code, message]) => {
  expect((await outcomeOf(400, body)).error).toEqual({ code, message });
});

test('an account mismatch waits for a new sign-in, whatever its status', async () => {
  for (const status of [401, 403, 409]) {
    expect(await outcomeOf(status, '{"code":"account-mismatch"}')).toMatchObject({
      status: 'retry',
      error: { code: 'account-mismatch' },
    });
  }
});

test('Retry-After is seconds, or a date on the server’s clock', () => {
  const read = (value, date?) => retryAfterMs(new Headers({ 'retry-after': value, ...(date && { date }) }));
  expect(read(' 120 ')).toBe(120_000);
  expect(read('Wed, 21 Oct 2015 07:28:30 GMT', 'Wed, 21 Oct 2015 07:28:00 GMT')).toBe(30_000);
  expect(read('Wed, 21 Oct 2015 07:28:30 GMT')).toBe(0);
  expect(read(new Date(Date.now() + 3_600_000).toUTCString())).toBeGreaterThan(3_500_000);
  expect(['', '-5', 'soon', '1e9'].map((value) => read(value))).toEqual(Array(4).fill(undefined));
});

test.for(['Sun, 06 Nov 1994 08:49:37 GMT', 'Sunday, 06-Nov-94 08:49:37 GMT', 'Sun Nov  6 08:49:37 1994'])(
  'the date %s is read as GMT in any time zone',
  (date) => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    onTestFinished(() => vi.unstubAllEnvs());
    const read = (headers) => retryAfterMs(new Headers(headers));
    expect(read({ 'retry-after': date, date: 'Sun, 06 Nov 1994 08:49:00 GMT' })).toBe(37_000);
    expect(read({ 'retry-after': 'Sun, 06 Nov 1994 08:50:00 GMT', date })).toBe(23_000);
  },
);
