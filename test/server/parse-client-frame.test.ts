import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { TabpostError } from '../../src/protocol/errors.ts';
import { parseClientFrame } from '../../src/protocol/parse-client-frame.ts';
import { inMemory, startApp } from './support/app.ts';

const SEEDED = { seed: 56, numRuns: 1000 };

const json = fc.jsonValue({ maxDepth: 3 });
const name = fc.string({ minLength: 1, maxLength: 20, unit: fc.constantFrom(...'aZ9:_ "\\é名𝒳\n') });
const count = fc.oneof(fc.nat(5), fc.maxSafeNat());
const randomId = fc.stringMatching(/^[0-9a-f]{16}$/);
const cursor = fc.record({ pts: count, tag: fc.string() });
const withOptional = (required, optional) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) });
const frameOf = (t, required, optional) => withOptional({ t: fc.constant(t), ...required }, optional);

const chatData = withOptional(
  {
    type: fc.constantFrom('chat.send', 'chat.edit', 'chat.delete', 'chat.react', 'chat.read', 'chat.typing'),
    chat: fc.oneof(fc.constant('general'), name, json),
  },
  {
    id: json,
    body: json,
    replyTo: json,
    emoji: name,
    on: fc.boolean(),
    position: count,
    before: count,
    limit: count,
  },
);
const data = fc.oneof(chatData, json);
const file = fc.record({ name: fc.string(), type: fc.string(), size: count, media: json });
const send = withOptional(
  { randomId, lane: name, payload: data },
  {
    files: fc.array(file, { maxLength: 2 }),
    generation: count,
    after: randomId,
    afterGeneration: count,
    cancel: fc.boolean(),
  },
);
const laterFrame = fc.oneof(
  frameOf('send', { sends: fc.array(send, { maxLength: 4 }) }),
  frameOf(
    'difference',
    { id: count, stream: fc.oneof(fc.constantFrom('seq', 'channel:general'), name) },
    { cursor },
  ),
  frameOf('query', { id: count, name: fc.oneof(fc.constant('chat.history'), name), params: data }),
  frameOf('signal', { data }),
  frameOf('ping', { id: count }),
);
const hello = frameOf(
  'hello',
  {
    version: fc.constant(1),
    account: name,
    device: name,
    epoch: count,
    cursors: fc.dictionary(name, cursor),
  },
  { token: fc.string() },
);
const frame = fc.oneof(hello, { arbitrary: laterFrame, weight: 5 });

/** Replaces the value at one of the frame's paths. */
const damaged = (frames) =>
  fc.tuple(frames, fc.nat(), fc.option(json, { nil: undefined })).map(([original, pick, value]) => {
    const copy = JSON.parse(JSON.stringify(original));
    const places = [];
    JSON.stringify(copy, function (key, child) {
      places.push([this, key]);
      return child;
    });
    const [holder, key] = places[pick % places.length];
    holder[key] = value;
    return JSON.stringify(copy);
  });

it('accepts every valid frame as it is', () => {
  const property = fc.property(frame.map(JSON.stringify), (text) => {
    expect(parseClientFrame(text)).toEqual(JSON.parse(text));
  });
  fc.assert(property, SEEDED);
});

it('throws nothing but its own errors, whatever the text', () => {
  const cut = fc.tuple(frame.map(JSON.stringify), fc.nat(60)).map(([text, end]) => text.slice(0, end));
  const property = fc.property(
    fc.oneof(fc.string({ unit: 'binary' }), fc.json(), cut, damaged(frame)),
    (text) => {
      try {
        expect(parseClientFrame(text).t).toMatch(/^(hello|send|difference|query|signal|ping)$/);
      } catch (error) {
        expect(error).toBeInstanceOf(TabpostError);
        expect(error.code).toMatch(/^(invalid-frame|unsupported-version)$/);
      }
    },
  );
  fc.assert(property, SEEDED);
});

it('lets through nothing that makes the server fail', async () => {
  const app = await startApp(inMemory(), { chat: { checkFile: () => true } });
  await app.channel('general', 'ann');
  const texts = fc.oneof(laterFrame.map(JSON.stringify), damaged(laterFrame));
  const property = fc.asyncProperty(texts, async (text) => {
    const ann = await app.connect('ann');
    ann.write(text);
    await ann.handle.answered();
    if (ann.isClosed) expect((await ann.error()).code).toBe('invalid-frame');
    else await ann.ping();
    ann.close();
    expect(app.logs).toEqual([]);
  });
  await fc.assert(property, SEEDED);
});

const valid = { randomId: '0123456789abcdef', lane: 'a', payload: null };
const nested = (depth) => JSON.parse('['.repeat(depth) + ']'.repeat(depth));

it.each([
  ['sends.1.randomId', { t: 'send', sends: [valid, { ...valid, randomId: '0123456789ABCDEF' }] }],
  ['sends.0.lane', { t: 'send', sends: [{ ...valid, lane: 'x'.repeat(257) }] }],
  ['sends.0.lane', { t: 'send', sends: [{ ...valid, lane: '\ud800' }] }],
  ['sends.0.files', { t: 'send', sends: [{ ...valid, files: [{ name: 'a' }] }] }],
  ['at most 1000', { t: 'send', sends: Array(1001).fill(valid) }],
  ['cursor.pts', { t: 'difference', id: 1, stream: 'seq', cursor: { pts: 1.5, tag: '' } }],
  ['48 deep', { t: 'signal', data: nested(48) }],
])('names the fault: %s', (message, bad) => {
  expect(() => parseClientFrame(JSON.stringify(bad))).toThrow(message);
});

it('accepts a frame at the limits', () => {
  expect(parseClientFrame(JSON.stringify({ t: 'signal', data: nested(47) })).t).toBe('signal');
  expect(parseClientFrame(JSON.stringify({ t: 'send', sends: Array(1000).fill(valid) })).t).toBe('send');
});
