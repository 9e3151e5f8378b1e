import { afterEach, expect, test, vi } from 'vitest';
import { CLOSED, isConcerned, nextPhase, OUTDATED, STUCK } from '../../src/client/session-phase.ts';
import { Watchdog } from '../../src/client/watchdog.ts';

const heard = (from, message, helloId = 1) => ({ t: 'heard', from, message, helloId });
const announced = (from, helloId = 1, again = false) => heard(from, { t: 'owner', again }, helloId);
const welcome = (from, id = 1) => heard(from, { t: 'welcome', id });
const after = (phase, ...events) => events.reduce(nextPhase, phase);

const seeking = { is: 'seeking' };
const greeting = after(seeking, announced('a'));
const joined = after(greeting, welcome('a'));
const stuck = after(joined, { t: 'givenUp', error: STUCK });
const outdated = after(greeting, heard('a', { t: 'outdated' }));
const away = after(joined, { t: 'hidden' });

afterEach(() => vi.useRealTimers());

test('a tab greets the owner that announces itself, and joins at its welcome', () => {
  expect(greeting).toEqual({ is: 'greeting', owner: 'a', helloId: 1 });
  expect(joined).toEqual({ is: 'joined', owner: 'a' });
});

test('a repeated announcement changes nothing, unless the tab has missed messages', () => {
  expect(after(joined, announced('a', 2))).toBe(joined);
  expect(after(joined, announced('a', 2, true))).toEqual({ is: 'greeting', owner: 'a', helloId: 2 });
});

test('only the welcome to the latest hello counts, and only from the owner that was greeted', () => {
  const again = after(greeting, announced('a', 2, true));
  expect(after(again, welcome('a', 1), welcome('b', 2))).toBe(again);
  expect(after(again, welcome('a', 2))).toEqual(joined);
});

test("a former owner's words change nothing", () => {
  expect(after(joined, heard('former', { t: 'outdated' }))).toBe(joined);
  expect(after(stuck, heard('former', { t: 'pong' }))).toBe(stuck);
});

test('a failure concerns a tab unless it comes from an owner that the tab has left behind', () => {
  expect(['a', '', 'former'].map((from) => isConcerned(joined, from))).toEqual([true, true, false]);
  expect(isConcerned(seeking, 'former')).toBe(true);
});

test('a tab that loses its owner seeks another', () => {
  for (const phase of [greeting, joined]) expect(after(phase, { t: 'ownerLost' })).toEqual(seeking);
});

test('a failure outlasts the loss of the owner, and ends with the next one', () => {
  const lost = after(stuck, { t: 'ownerLost' });
  expect(lost).toEqual({ is: 'failed', error: STUCK });
  for (const phase of [lost, stuck, outdated]) expect(after(phase, announced('b')).is).toBe('greeting');
});

test('a stuck owner that speaks is greeted again, and one of another version is not', () => {
  expect(after(stuck, heard('a', { t: 'pong' }, 2))).toEqual({ is: 'greeting', owner: 'a', helloId: 2 });
  expect(outdated).toEqual({ is: 'failed', owner: 'a', error: OUTDATED });
  expect(after(outdated, heard('a', { t: 'pong' }), announced('a'))).toBe(outdated);
});

test('a page that is away hears nothing, and starts afresh when it is shown', () => {
  expect(after(away, announced('b'), { t: 'givenUp', error: STUCK }, { t: 'ownerLost' })).toBe(away);
  expect(after(away, { t: 'shown' })).toEqual(seeking);
  expect(after(joined, { t: 'shown' })).toBe(joined);
});

test('every phase can be closed, and nothing opens it again', () => {
  for (const phase of [seeking, greeting, joined, stuck, away]) {
    const closed = after(phase, { t: 'closed' });
    expect(closed).toEqual({ is: 'closed', error: CLOSED });
    expect(after(closed, { t: 'hidden' }, { t: 'shown' }, announced('b'))).toBe(closed);
  }
});

test('the watchdog of a visit that has ended blames no later owner', () => {
  vi.useFakeTimers();
  const visit = new AbortController();
  const events = { isBusy: () => false, ping: vi.fn(), stuck: vi.fn() };
  const watchdog = new Watchdog(events, visit.signal);
  vi.advanceTimersByTime(1500);
  visit.abort();
  watchdog.expectAnswer();
  vi.advanceTimersByTime(60_000);
  expect(events.stuck).not.toHaveBeenCalled();
});
