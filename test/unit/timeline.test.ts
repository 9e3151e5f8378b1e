import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Timeline } from '../../src/chat/timeline.ts';

const message = (position) => ({ id: `m${position}`, position, from: 'ann', sentAt: 0, body: position });
const added = (position) => ({ type: 'chat.message', message: message(position) });
const page = (positions, fields) => ({
  type: 'chat.page',
  messages: positions.map(message),
  more: true,
  ...fields,
});

function timelineOf(...updates) {
  const timeline = new Timeline(100);
  for (const data of updates) timeline.apply(data);
  return timeline;
}
const positions = ({ messages }) => messages.map(({ position }) => position);

test('a page joins the window only where it leaves no hole', () => {
  expect(positions(timelineOf(added(5), page([3, 4], { before: 5 })))).toEqual([3, 4, 5]);
  expect(positions(timelineOf(added(5), page([1, 2], { before: 3 })))).toEqual([5]);
  expect(positions(timelineOf(page([8, 9]), added(2), added(9), added(10)))).toEqual([8, 9, 10]);
});

test('trimming keeps the newest, and forgets the rest', () => {
  const timeline = timelineOf(page([1, 2, 3], { more: false }));
  timeline.limit = 2;
  expect([positions(timeline), timeline.more, timeline.indexOfId('m1')]).toEqual([[2, 3], true, undefined]);
});

test('a malformed update throws, and leaves the timeline as it was', () => {
  const timeline = timelineOf(added(1), { type: 'chat.future', id: 'm1' });
  const junk = [
    { type: 'chat.message' },
    { type: 'chat.message', message: {} },
    { type: 'chat.page', reads: [1] },
  ];
  for (const update of junk) expect(() => timeline.apply(update)).toThrow(TypeError);
  expect(positions(timeline.apply(added(2)))).toEqual([1, 2]);
});

test('applying the last updates a second time changes nothing', () => {
  const id = fc.integer({ min: 1, max: 3 }).map((position) => `m${position}`);
  const user = fc.constantFrom('ann', 'bob');
  const change = fc.oneof(
    fc.record({ type: fc.constant('chat.edit'), id, body: fc.nat(), editedAt: fc.nat() }),
    fc.record({ type: fc.constant('chat.delete'), id }),
    fc.record({
      type: fc.constant('chat.react'),
      id,
      user,
      emoji: fc.constantFrom('a', 'b'),
      on: fc.boolean(),
    }),
    fc.record({ type: fc.constant('chat.read'), user, position: fc.nat(3) }),
  );
  const state = ({ messages, reads }) => ({
    reads,
    messages: messages.map(({ reactions = [], ...rest }) => ({
      ...rest,
      reactions: reactions.flatMap(({ emoji, users }) => users.map((name) => emoji + name)).sort(),
    })),
  });
  const property = fc.property(fc.array(change), fc.nat(10), (changes, from) => {
    const all = [added(1), added(2), added(3), ...changes];
    expect(state(timelineOf(...all, ...all.slice(from)))).toEqual(state(timelineOf(...all)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a backend may write null for no reactions', () => {
  const { messages } = timelineOf(
    { type: 'chat.message', message: { ...message(1), reactions: null } },
    { type: 'chat.react', id: 'm1', user: 'bob', emoji: '+', on: true },
  );
  expect(messages).toMatchObject([{ reactions: [{ emoji: '+', users: ['bob'] }] }]);
});

test("a restored server's message takes the place of the lost ones that a page had brought", () => {
  const at = (position, id) => ({ id, position, from: 'ann', sentAt: 0, body: id });
  const timeline = new Timeline(10).addPage({
    messages: [at(1, 'a'), at(2, 'lost'), at(3, 'lost too')],
    more: false,
  });
  for (const message of [at(1, 'a'), at(2, 'b')])
    timeline.apply({ type: 'chat.message', chat: 'c', message });
  expect(timeline.messages.map(({ id }) => id)).toEqual(['a', 'b']);
});
