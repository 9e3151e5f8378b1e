import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { next, offered, toDraft } from '../../src/client/custody.ts';
import { makeDraft } from '../../src/client/draft.ts';
import { defineView } from '../../src/core/define-view.ts';
import { idFor } from '../../src/core/parents.ts';

const FULL = { code: 'storage-full', message: 'The disk is full.' };
const PARENT = '0123456789abcdef';
const blobs = [new Blob(['file'])];
const draft = makeDraft('lane', { list: idFor(PARENT) }, blobs, { maxAgeMs: 5000 });

const placed = { t: 'placed', place: { order: 7, createdAt: 1, attempts: 0, tab: 'tab' } };
const waited = { t: 'waited' };
const confirmed = { t: 'confirmed', result: { id: 42 } };
const stranded = (mayBeSent) => ({ t: 'stranded', error: FULL, mayBeSent });
const stored = (state, fields = {}) => ({ t: 'stored', stored: { ...draft, order: 7, state, ...fields } });

const after = (...events) => events.reduce(next, offered(draft, blobs, 1e9));
const where = (...events) => `${after(...events).custody} ${after(...events).entry.state}`;

test('a send shows no icon until it has waited, whether or not it is saved by then', () => {
  expect(where()).toBe('offered sending');
  expect(where(waited)).toBe('offered pending');
  expect(where(placed)).toBe('saved sending');
  expect(where(stored('queued'))).toBe('saved sending');
  expect(where(waited, stored('queued'))).toBe('saved pending');
});

test('a restored entry and a retried one are pending at once', () => {
  expect(where(stored('queued', { restored: true }))).toBe('saved pending');
  expect(where(stored('failed'), stored('queued'))).toBe('saved pending');
});

test('the pending timer leaves a stopped entry as it is', () => {
  const failed = after(stored('failed'));
  expect(next(failed, waited)).toBe(failed);
});

test('a confirmation gives the real id, and a new owner that knows less does not undo it', () => {
  expect(after().entry.id).toBe(idFor(draft.randomId));
  const { entry } = after(stored('unknown', { error: FULL, doubt: {} }), confirmed, stored('queued'));
  expect(entry).toMatchObject({ state: 'sent', id: 42, error: undefined, doubt: undefined });
  expect(after(confirmed, { t: 'confirmed' }).entry.result).toEqual({ id: 42 });
});

test('a send that could not be saved is failed only if no owner can have sent it', () => {
  expect(where(stranded(false))).toBe('stranded failed');
  expect(where(stranded(true))).toBe('stranded unknown');
  const again = offered(toDraft(after(stranded(true)).entry), blobs, 1e9);
  expect(next(again, stranded(false)).entry.state).toBe('unknown');
});

test('a stranded entry keeps all that a retry needs, and its payload is frozen', () => {
  const held = after(stranded(false));
  expect(held.blobs).toBe(blobs);
  expect(toDraft(held.entry)).toEqual({ ...draft, frozen: true, shownAt: expect.any(Number) });
});

test('a stranded entry that an owner had after all waits again, and the tab lets go of its files', () => {
  for (const event of [placed, stored('queued')]) {
    const held = after(stranded(true), event);
    expect([held.custody, held.entry.state, held.entry.error, held.blobs]).toEqual([
      'saved',
      'pending',
      undefined,
      undefined,
    ]);
  }
});

test("a parent's real id takes the place of its provisional one", () => {
  const { entry } = after({ t: 'parentSent', randomId: PARENT, id: 9 });
  expect(entry).toMatchObject({ payload: { list: 9 }, references: undefined });
});

test('being placed keeps the entry that the page has drawn', () => {
  const held = after();
  expect(next(held, placed).entry).toBe(held.entry);
  expect(held.entry.order).toBe(7);
});

test('an entry that a view has put into its value can still be placed', () => {
  const overlay = (rows, entry) => [...rows, entry];
  const view = defineView({
    name: 'rows',
    version: 1,
    keyOf: () => 'all',
    initial: () => [],
    apply: overlay,
    overlay,
  });
  const held = after();
  view.present([], [held.entry], { account: 'ann', key: 'key' });
  expect(next(held, placed)).toMatchObject({ custody: 'saved', entry: { order: 7 } });
});

test('through any events, the key and the local id stay, and only a saved entry is sent', () => {
  const events = [placed, waited, confirmed, stranded(true), stranded(false)];
  const states = ['queued', 'sent', 'failed', 'unknown'].map((state) => stored(state));
  const holds = (list) => {
    const { custody, entry } = after(...list);
    expect(entry).toMatchObject({ key: draft.randomId, localId: 1e9 });
    if (entry.state === 'sent') expect(custody).toBe('saved');
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...events, ...states)), holds), { seed: 1 });
});
