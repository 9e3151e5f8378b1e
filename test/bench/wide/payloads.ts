import { makeTexts } from '../harness/texts.ts';
import {
  assertShows,
  openChat,
  REPEATS,
  restartOffline,
  timeBurst,
  timeEachSend,
  timeOpening,
} from './steps.ts';

const PAYLOAD_BYTES = 64_000;
/** The most that `getRandomValues` fills at once. */
const RANDOM_BYTES = 65_536;

export const payloads = {
  unit: 'payloads of 64 kB',
  sizes: [100, 1000],
  async run({ visit, size, flat, linear }) {
    const tab = await openChat(visit);
    const burst = makeTexts(size, PAYLOAD_BYTES);
    const singles = makeTexts(REPEATS, PAYLOAD_BYTES);
    await linear('burst', () => timeBurst(tab, burst));
    await flat('one more', () => timeEachSend(tab, singles));
    await visit.assertServerHas([...burst, ...singles]);
    await assertShows(tab, [...burst, ...singles]);
    await tab.waitForFunction(() => client.outbox.entries.length === 0);
    const fresh = await restartOffline(visit, tab);
    await flat('open cold and offline', () => timeOpening(visit, fresh, singles.at(-1)));
  },
};

async function sendWithFiles(texts, bytes, stepBytes) {
  const files = texts.map(() => {
    const content = new Uint8Array(bytes);
    for (let at = 0; at < bytes; at += stepBytes)
      crypto.getRandomValues(content.subarray(at, at + stepBytes));
    return new File([content], 'file.bin');
  });
  let savedMs = 0;
  const figures = await app.time(async () => {
    const start = performance.now();
    const handles = texts.map((text, i) => chat.send({ text }, { files: [files[i]] }));
    await Promise.all(handles.map(({ saved }) => saved));
    savedMs = performance.now() - start;
    await app.allSettle(handles);
  });
  return { ...figures, savedMs };
}

/** The server takes a message only if it has all the bytes of its file. */
async function sendFiles({ visit, linear }, count: number, bytes: number) {
  const tab = await openChat(visit, { worker: 'tus-worker' });
  const texts = makeTexts(count);
  await linear('send', () => tab.evaluate(sendWithFiles, texts, bytes, RANDOM_BYTES));
  await visit.assertServerHas(texts);
}

export const smallFiles = {
  unit: 'files of 10 kB',
  sizes: [100, 1000],
  run: (context) => sendFiles(context, context.size, 10_000),
};

export const largeFile = {
  unit: 'MB in one file',
  sizes: [20, 200],
  run: (context) => sendFiles(context, 1, context.size * 1e6),
};
