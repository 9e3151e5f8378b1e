import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Sockets } from '../../src/extension/host/sockets.ts';
import { ECHO_MS } from '../../src/extension/messages.ts';

const page = { tabId: 1 };
const echo = (...texts) => JSON.stringify(texts.map((text) => ({ text })));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Sends `texts` before any answer, hears `replies` and then nothing. Returns the places of those that are warned of. */
function warnings(texts, replies) {
  const sockets = new Sockets();
  const warned = new Set();
  for (const [index, text] of texts.entries()) {
    const [heard, silent] = [() => warned.delete(index), () => warned.add(index)];
    sockets.watch({ page, socket: 'one', text, ack: `43${index}[`, heard, silent });
  }
  for (const reply of replies) sockets.heard(page, 'one', reply);
  vi.advanceTimersByTime(ECHO_MS);
  return [...warned];
}

test.each([
  ['its echo', ['first', 'second'], [echo('first')]],
  ['its acknowledgement and its echo', ['first', 'second'], ['430[]', echo('first')]],
  ['an echo of the same text', ['yes', 'yes'], [echo('yes')]],
  ['an answer in other words', ['/me waves', 'second'], ['<action/>']],
])('a message that the link drops is warned of, though the one before gets %s late', (_, texts, replies) => {
  expect(warnings(texts, replies)).toEqual([1]);
});

test.each([
  ['an echo of each', ['yes', 'yes'], [echo('yes'), echo('yes')]],
  ['one frame that echoes both', ['first', 'second'], [echo('first', 'second')]],
  ['an echo of the later one only', ['first', 'second'], [echo('second')]],
  ['an echo, and an answer in other words', ['first', ':wave:'], [echo('first'), echo('👋')]],
])('two messages are no alarm after %s', (_, texts, replies) => {
  expect(warnings(texts, replies)).toEqual([]);
});
