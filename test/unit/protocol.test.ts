import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { makeDraft } from '../../src/client/draft.ts';
import { copyPayload } from '../../src/protocol/json.ts';
import { parseDifference, parseServerFrame } from '../../src/protocol/parse-server-frame.ts';
import { FrameJoiner, splitFrame } from '../../src/protocol/parts.ts';

const SEEDED = { seed: 1, numRuns: 1000 };
const json = fc.jsonValue({ maxDepth: 3 }).map((value) => JSON.parse(JSON.stringify(value)));
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const kind = fc.constant;
const error = record({ code: fc.string(), message: fc.string() });
const heads = fc.dictionary(fc.string(), fc.nat(), { noNullPrototype: true });
const updates = fc.array(record({ stream: fc.string(), pts: fc.nat(), data: json }), { minLength: 1 });
const outcome = fc.oneof(
  record({ status: fc.constantFrom('sent', 'cancelled'), randomId: fc.string() }),
  record({ status: fc.constantFrom('rejected', 'retry'), randomId: fc.string(), error }),
);
/** Every field of these is required. */
const frame = fc.oneof(
  record({ t: kind('welcome'), behind: heads }),
  record({ t: kind('results'), results: fc.array(outcome, { minLength: 1 }) }),
  record({ t: kind('updates'), updates }),
  record({ t: kind('answer'), id: fc.nat() }),
  record({ t: kind('signal'), data: json }),
  record({ t: kind('pong'), id: fc.nat(), heads }),
  record({ t: kind('error'), error }),
);

/** Every `[object, key]` that the protocol types. */
function fieldsOf(value) {
  return Object.keys(value).flatMap((key) => {
    const isOpaque = ['data', 'behind', 'heads'].includes(key) || typeof value[key] !== 'object';
    return [[value, key], ...(isOpaque ? [] : fieldsOf(value[key]))];
  });
}

test('a valid server frame parses to itself', () => {
  fc.assert(
    fc.property(frame, (valid) => void expect(parseServerFrame(JSON.stringify(valid))).toEqual(valid)),
    SEEDED,
  );
});

test('a server frame with any one field missing or of the wrong type is ignored', () => {
  const property = fc.property(
    frame,
    fc.nat(),
    fc.constantFrom(undefined, null, -1.5, true),
    (valid, pick, wrong) => {
      const broken = structuredClone(valid);
      const fields = fieldsOf(broken);
      const [object, key] = fields[pick % fields.length];
      object[key] = key === 'data' ? undefined : wrong;
      expect(parseServerFrame(JSON.stringify(broken))).toBeUndefined();
    },
  );
  fc.assert(property, SEEDED);
});

test('a server frame cut short anywhere is ignored', () => {
  const property = fc.property(frame, fc.nat(), (valid, cut) => {
    const text = JSON.stringify(valid);
    expect(parseServerFrame(text.slice(0, cut % text.length))).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});

test('a malformed difference is an error', () => {
  expect(parseDifference({ type: 'empty' })).toEqual({ type: 'empty' });
  for (const bad of [null, { type: 'slice', updates: [] }, { type: 'tooLong', snapshot: [] }]) {
    expect(() => parseDifference(bad)).toThrow('malformed difference');
  }
});

test('parts are well-formed text, and join to their frame', () => {
  const property = fc.property(
    fc.nat(3),
    fc.constantFrom('a', '😀', 'é😀', '+.'),
    fc.nat(30_000),
    (pad, unit, count) => {
      const text = `{${'x'.repeat(pad)}${unit.repeat(count)}}`;
      const joiner = new FrameJoiner(Infinity);
      const parts = splitFrame(text);
      expect(parts.every((part) => part.isWellFormed() && part.length <= 16_386)).toBe(true);
      expect(parts.map((part) => joiner.push(part)).filter(Boolean)).toEqual([text]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a payload is copied as JSON would carry it, and measured in bytes', () => {
  const property = fc.property(json, (value) => {
    const { payload, size } = copyPayload(value);
    expect(JSON.stringify(payload)).toBe(JSON.stringify(value));
    expect(size).toBe(Buffer.byteLength(JSON.stringify(value)));
  });
  fc.assert(property, SEEDED);
  const tricky = '{"__proto__":{"admin":true}}';
  expect(JSON.stringify(copyPayload(JSON.parse(tricky)).payload)).toBe(tricky);
});

test.for([[Number.NaN], [new Map()], [[undefined]], [{ run() {} }], [new Uint8Array(1)]])(
  '%o is refused as a payload',
  ([value]) => {
    expect(() => copyPayload(value)).toThrow('is not JSON');
  },
);

test('a lane that the server would refuse is refused before it is saved', () => {
  for (const lane of ['', 'a\0b', '\ud83d', 'x'.repeat(257)]) {
    expect(() => makeDraft(lane, 1, [], {})).toThrow('The lane must be');
  }
  expect(makeDraft('😀', 1, [], {}).lane).toBe('😀');
});
