import { makeTexts } from '../harness/texts.ts';
import {
  assertShows,
  goOffline,
  openChat,
  REPEATS,
  restartOffline,
  timeCatchUp,
  timeEachSend,
  timeOpening,
} from './steps.ts';

const DEFAULT_MAX_MESSAGES = 10_000;

/** The tab follows the chat through all its messages, so that they pass through the browser's storage. */
function longChat({ holdAll }) {
  return async ({ visit, size, flat, linear }) => {
    const maxMessages = holdAll ? size : DEFAULT_MAX_MESSAGES;
    const tab = await openChat(visit, { maxMessages });
    const missed = makeTexts(size);
    await goOffline(visit, tab);
    await visit.server.post(visit.chat, missed);
    await visit.setReachable(true);
    await linear('catch up', () => timeCatchUp(tab, missed.at(-1)));
    await assertShows(tab, missed.slice(-maxMessages));

    const sent = makeTexts(REPEATS);
    await flat('one send', () => timeEachSend(tab, sent));
    await visit.assertServerHas(missed.concat(sent));
    await tab.waitForFunction(() => client.outbox.entries.length === 0);

    const fresh = await restartOffline(visit, tab);
    await flat('open cold and offline', () => timeOpening(visit, fresh, sent.at(-1)));
    await assertShows(fresh, sent);
  };
}

export const history = { unit: 'messages', sizes: [10_000, 100_000], run: longChat({ holdAll: false }) };

export const historyHeld = {
  unit: 'messages, all in memory',
  sizes: [10_000, 100_000],
  run: longChat({ holdAll: true }),
};
