import { expect, test } from 'vitest';
import { explain } from '../../src/inspector/explain.ts';
import { matcher } from '../../src/inspector/filter.ts';
import { formatBytes, formatCountdown, formatDuration } from '../../src/inspector/format.ts';
import { NO_FAULTS } from '../../src/inspector/hook/model.ts';
import { redactJson, redactText } from '../../src/inspector/hook/redact.ts';
import { stagesOf } from '../../src/inspector/stages.ts';

const NOW = 100_000;
const BUSY = { code: 'busy', message: 'Too many requests.' };
const row = (fields = {}) => ({
  randomId: String(Math.random()),
  lane: 'general',
  name: 'chat.send',
  state: 'queued',
  history: [],
  shownAt: 0,
  savedAt: 5,
  ...fields,
});
const flying = () => row({ flying: true });
const waitOf = ({ lane, randomId }, reason, until) => ({ lane, randomId, reason, until });

function reasons(entries, fields = {}) {
  const snapshot = {
    now: NOW,
    entries,
    lanes: [],
    holds: [],
    faults: NO_FAULTS,
    connection: { state: 'online' },
    ...fields,
  };
  return entries.map((entry) => explain(entry, snapshot).reason);
}

test('an entry names what holds its lane, and another lane is not blamed for it', () => {
  const upload = row({ files: [{ size: 1000, loaded: 400, done: false }] });
  const told = row({ lane: 'other', attempts: 1, error: BUSY });
  const lanes = [waitOf(upload, 'upload'), waitOf(told, 'asked', NOW + 11_200)];
  expect(reasons([flying(), upload, row(), told, row({ lane: 'other' })], { lanes })).toEqual([
    "Waiting for the server's reply.",
    'Its upload is at 40%.',
    'Behind an upload at 40%.',
    'The server asked to wait 12 s: Too many requests.',
    'Behind one that the server asked to wait 12 s.',
  ]);
});

test('a failed entry blocks nothing, an unknown one blocks its lane even offline', () => {
  const entries = [row({ state: 'failed', error: BUSY }), row(), row({ state: 'unknown' }), row()];
  const lanes = [waitOf(entries[1], 'backoff', NOW + 3000)];
  expect(reasons(entries, { lanes }).slice(0, 2)).toEqual([
    'It failed: Too many requests.',
    'Trying again in 3 s.',
  ]);
  const offline = { connection: { state: 'offline' }, lanes: [waitOf(entries[2], 'doubt')] };
  expect(reasons(entries.slice(2), offline)[1]).toMatch(/^Behind one that may have been sent/);
});

test("an entry's stages cover its life without a hole", () => {
  const history = [
    { n: 1, at: 60, endedAt: 70, outcome: 'retry' },
    { n: 2, at: 90, endedAt: 99, outcome: 'sent' },
  ];
  const sent = row({ state: 'sent', files: [{ done: true }], uploadedAt: 50, settledAt: 99, history });
  expect(stagesOf(sent, NOW).map(({ kind, from, to }) => `${kind} ${from}-${to}`)).toEqual([
    'saving 0-5',
    'uploading 5-50',
    'queued 50-60',
    'failing 60-70',
    'queued 70-90',
    'flying 90-99',
  ]);
});

test('the filter ignores case, stray spaces and Unicode form, and knows lane:, is: and -', () => {
  const rows = [row({ text: 'Café ПРИВЕТ' }), row({ text: 'tea', lane: 'Team', state: 'failed' })];
  const found = (query) => rows.filter(matcher(query)).map(({ text }) => text);
  expect(found('  cafe\u0301   привет ')).toEqual(['Café ПРИВЕТ']);
  expect(found('LANE:team')).toEqual(['tea']);
  expect(found('-is:failed')).toEqual(['Café ПРИВЕТ']);
  expect(found('.*')).toEqual([]);
});

test('credentials are hidden by name and by shape, and the rest is left alone', () => {
  const secret = 'abcdefghijklmnop0123';
  const shown = redactJson({
    headers: { Authorization: secret, 'X-CSRF-Token': secret, accept: 'text/plain' },
    pairs: [['cookie', secret]],
    deep: [{ api_key: secret, author: 'ann' }],
    url: `https://ann:${secret}@example.com/a?page=2&access_token=${secret}#top`,
    note: `use Bearer ${secret} or eyJhbGciOiJIUzI1NiJ9.${secret}.sig`,
    prose: `my password=${secret}, (pwd="a ${secret}") and next=https://example.com/?token=${secret}`,
    body: JSON.stringify({ token: secret, text: 'hi' }),
  });
  expect(JSON.stringify(shown)).not.toContain(secret);
  expect(shown).toMatchObject({
    headers: { accept: 'text/plain' },
    deep: [{ author: 'ann' }],
    url: 'https://ann:[redacted]@example.com/a?page=2&access_token=[redacted]#top',
    body: '{"token":"[redacted]","text":"hi"}',
  });
  expect(redactText('Basic understanding of a token is enough')).toBe(
    'Basic understanding of a token is enough',
  );
});

test('figures round without a wrong unit at the edges', () => {
  expect([999.6, 9960, 119_000, -3].map(formatDuration)).toEqual(['1.0 s', '10 s', '119 s', '0 ms']);
  expect([1, 9001].map(formatCountdown)).toEqual(['1 s', '10 s']);
  expect([999, 1000, 4e6].map(formatBytes)).toEqual(['999 B', '1.0 kB', '4.0 MB']);
});
