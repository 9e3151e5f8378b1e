/** What the scenarios use inside the page: `app`, and after `app.connect` also `client` and `chat`. */
import { chatList, draftList, draftOf, streamedText } from '../../../../src/chat/index.ts';
import { connect } from '../../../../src/client/index.ts';
import { until } from '../../contenders/tabpost/until.ts';
import { median } from '../../harness/statistics.ts';
import { todos } from './todos.ts';
import { countWakeUps } from './wake-ups.ts';

const nextTask = () => new Promise((resolve) => setTimeout(resolve));

const app = {
  until,
  todos,
  countWakeUps,
  chatList,
  draftList,
  draftOf,
  streamedText,

  connect({ account, chat: id, worker = 'worker', maxMessages }) {
    globalThis.client = connect({
      account,
      maxMessages,
      getToken: () => account,
      worker: () => new SharedWorker(`/${worker}.js`, { type: 'module' }),
    });
    globalThis.chat = app.follow(id);
  },

  /** An app reads the list after each change, and that is when it is built. */
  follow(id: string) {
    const followed = client.chat(id);
    followed.subscribe(() => followed.messages);
    return followed;
  },

  untilStatus: (test) => until(client.onStatus, () => test(client.status)),
  untilShown: (text: string) => until(chat.subscribe, () => chat.messages.at(-1)?.body.text === text),
  networkIsBack: () => dispatchEvent(new Event('online')),

  async allSettle(handles, expected = 'sent') {
    for (const handle of handles) {
      const state = await handle.settled;
      if (state !== expected) throw new Error(`A send ended as ${state}: ${handle.error?.message}`);
    }
  },

  /** The browser reports only tasks of over 50 ms, so `longestTaskMs` is 0 when there was none. */
  async time(work) {
    const durations = [0];
    const note = (entries) => durations.push(...entries.map(({ duration }) => duration));
    const observer = new PerformanceObserver((list) => note(list.getEntries()));
    // Out of the task that DevTools started, which has also decoded the arguments.
    await nextTask();
    observer.observe({ type: 'longtask' });
    const start = performance.now();
    await work();
    const ms = performance.now() - start;
    await nextTask();
    note(observer.takeRecords());
    observer.disconnect();
    return { ms, longestTaskMs: Math.max(...durations) };
  },

  /** The median time of `work`, for one item after another. */
  async timeEach(items, work) {
    const times = [];
    for (const item of items) {
      await nextTask();
      const start = performance.now();
      await work(item);
      times.push(performance.now() - start);
    }
    return { ms: median(times) };
  },
};

globalThis.app = app;
