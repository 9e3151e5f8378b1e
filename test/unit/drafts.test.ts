import 'fake-indexeddb/auto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { makeDraft } from '../../src/client/draft.ts';
import { toAttempt } from '../../src/core/entry.ts';
import {
  MAX_FILE_LABEL_LENGTH,
  MAX_FILES,
  MAX_FRAME_BYTES,
  MAX_PAYLOAD_BYTES,
} from '../../src/protocol/limits.ts';
import { areCommands } from '../../src/worker/stashed-commands.ts';
import { startOwner } from '../support/owner.ts';

const HUGE = 'x'.repeat(4_000_000);
const file = (name, type = '') => new File([''], name, { type });

test.for([
  ['a file name of 4 MB', 'invalid-files', 'lane', [file(HUGE)], {}],
  ['a file type of 4 MB', 'invalid-files', 'lane', [file('a', HUGE)], {}],
  ['too many files', 'invalid-files', 'lane', Array(MAX_FILES + 1).fill(file('a')), {}],
  ['a lane of 4 MB', 'invalid-name', HUGE, [], {}],
  ["a parent's field of 4 MB", 'invalid-name', 'lane', [], { parent: { randomId: 'a', field: HUGE } }],
  ['a parent without a randomId', 'invalid-name', 'lane', [], { parent: { field: 'id' } }],
  ['an age that is no number', 'invalid-option', 'lane', [], { maxAgeMs: Number.NaN }],
])('%s is refused at once', ([, code, lane, files, options]) => {
  expect(() => makeDraft(lane, {}, files, options)).toThrow(expect.objectContaining({ code }));
});

test('the largest send that is let through fills at most half a frame', () => {
  const worst = file('\u0001'.repeat(MAX_FILE_LABEL_LENGTH), '"'.repeat(MAX_FILE_LABEL_LENGTH));
  const draft = makeDraft('lane', 'x'.repeat(MAX_PAYLOAD_BYTES - 2), Array(MAX_FILES).fill(worst), {});
  expect(Buffer.byteLength(JSON.stringify(draft))).toBeLessThan(MAX_FRAME_BYTES / 2);
});

test('an entry that was stored with a 4 MB file name leaves with the name cut', () => {
  const { files } = toAttempt({ files: [{ name: HUGE, type: HUGE, size: 1, media: 'id' }] });
  const cut = HUGE.slice(0, MAX_FILE_LABEL_LENGTH);
  expect(files).toEqual([{ name: cut, type: cut, size: 1, media: 'id' }]);
});

function stashedCommands() {
  const first = makeDraft('lane', { text: 'a' }, [], { maxAgeMs: Infinity });
  const parent = { randomId: first.randomId, field: 'id', bound: true };
  const commands = [
    { t: 'send', draft: first },
    { t: 'send', draft: makeDraft('lane', {}, [], { parent: { ...parent, merge: { text: 'b' } } }) },
    { t: 'send', draft: makeDraft('lane', {}, [file('a')], { parent }), error: { code: 'a', message: 'b' } },
    { t: 'confirm', randomId: first.randomId, result: { id: 1 } },
    { t: 'cancel', randomId: first.randomId },
  ];
  return JSON.parse(JSON.stringify(commands.map((command, index) => ({ ...command, n: index + 1 }))));
}

/** Every place in a value, as its holder and key. */
function places(holder) {
  if (typeof holder !== 'object' || holder === null) return [];
  return Object.keys(holder).flatMap((key) => [[holder, key], ...places(holder[key])]);
}

test('whatever is changed in a stash, the owner refuses it or saves it, and goes on', async () => {
  expect(areCommands(stashedCommands())).toBe(true);
  const { owner, tab, send } = await startOwner({ transport: { open: () => ({ send() {} }) } });
  let stashes = 0;
  const survives = async (index, value) => {
    const commands = stashedCommands();
    const all = places(commands);
    const [holder, key] = all[index % all.length];
    holder[key] = value;
    owner.receive(tab, { t: 'commands', tab: `closed ${++stashes}`, commands, stash: 'key' });
    const stopped = new Promise((resolve) => owner.signal.addEventListener('abort', resolve));
    await Promise.race([send([{}]), stopped]);
    return !owner.signal.aborted;
  };
  const damage = fc.oneof(fc.constant(undefined), fc.jsonValue({ maxDepth: 2 }));
  await fc.assert(fc.asyncProperty(fc.nat(), damage, survives), {
    seed: 1,
    numRuns: 400,
    endOnFailure: true,
  });
});
