import 'fake-indexeddb/auto';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Texts } from '../../src/extension/host/texts.ts';
import { TypedSends } from '../../src/extension/host/typed-sends.ts';
import { PRESS_MS } from '../../src/extension/messages.ts';

const ORIGIN = 'https://chat.example';
const rule = { name: 'Chat', method: 'POST', url: `${ORIGIN}/say`, text: 'body.text' };
const page = { tabId: 1, url: `${ORIGIN}/` };

vi.stubGlobal('reportError', (error) => expect.unreachable(error));
beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'Date'] }));
afterEach(() => void vi.useRealTimers());

function protectedSite() {
  const texts = new Texts(ORIGIN, () => undefined);
  const site = () => ({ origin: ORIGIN, rules: [rule] });
  const typed = new TypedSends({ site, texts, people: { current: 'ann' } });
  return {
    /** The user presses a button, and the app empties the field. */
    submit(text, { field = '#composer', label = 'Send' } = {}) {
      const parts = [{ text, label: '', path: [field], isMain: true }];
      typed.pressed(page, { id: text, parts, label, isSure: false });
      typed.confirm(text, 'cleared');
    },
    request: (text) => typed.catch(page, rule, { body: { text } }),
    statesLater() {
      vi.advanceTimersByTime(PRESS_MS);
      return texts.all.map(({ id, state }) => `${id}: ${state}`);
    },
  };
}

test('a message that no rule catches is reported, also if the one before it is caught late', () => {
  const site = protectedSite();
  site.submit('first');
  site.submit('second');
  expect(site.request('first')).toBe('first');
  expect(site.statesLater()).toEqual(['first: kept', 'second: escaped']);
});

test('a filter box that is emptied, and a message that is given up, are not reported', () => {
  const site = protectedSite();
  site.submit('first');
  site.submit('a filter', { field: '#filter' });
  site.submit('never mind', { label: 'Cancel' });
  expect(site.request('first')).toBe('first');
  expect(site.statesLater()).toEqual(['first: kept', 'a filter: kept', 'never mind: kept']);
});
