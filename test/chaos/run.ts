/**
 * `npm run chaos [sends] [seed]`: five tabs send in real Chromium while workers, tabs, the link and the
 * server are killed at random. It exits with 1 if anything is lost, doubled or reordered, or keeps growing.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { Browser } from '../support/browser.ts';
import { seededRandom } from '../support/random.ts';
import { until, World } from '../support/world.ts';

const TABS = 5;
const BURST = 10;
const SAMPLES = 10;
/** A new worker's heap takes about this many sends to level off. */
const WARM_UP = 10_000;
const [total = 10_000, seed = 1] = process.argv.slice(2).map(Number);
const random = seededRandom(seed);
const pick = (items) => items[Math.floor(random() * items.length)];

const browser = await Browser.launch();
const world = await World.start(browser, { direct: true });
/** Each tab's texts, in the order of its `send()` calls. A text is `<tab>-<number>`. */
const sent: string[][] = [];
const faults = { 'worker kills': 0, 'tab closes': 0, 'link cuts': 0, 'server kills': 0 };

async function openTab() {
  return { page: await world.open(), texts: sent[sent.push([]) - 1], name: sent.length };
}
const tabs = [];
while (tabs.length < TABS) tabs.push(await openTab());

/** Doesn't wait for `saved`: a fault that follows at once must not lose the burst. */
async function sendBurst({ page, texts, name }) {
  const burst = Array.from({ length: BURST }, (_, i) => `${name}-${texts.length + i}`);
  texts.push(...burst);
  await page.evaluate(
    (burst) => burst.forEach((text) => void chat.send({ text, padding: 'x'.repeat(180) })),
    burst,
  );
}

let serverUp = Promise.resolve();
const FAULTS = {
  'worker kills': () => world.killWorker(),
  'link cuts': () => world.link.cut(),
  'server kills': () => {
    serverUp = serverUp.then(() => world.server.restart());
  },
  'tab closes': async () => {
    const index = Math.floor(random() * TABS);
    await sendBurst(tabs[index]);
    await tabs[index].page.close({ runBeforeUnload: true });
    tabs[index] = await openTab();
  },
};

async function settle() {
  await serverUp;
  const count = sent.flat().length;
  for (const { page } of tabs) {
    await until(
      page,
      () => client.status.connection === 'online' && chat.messages.every(({ position }) => position),
    );
    await page.evaluate(() => client.outbox.list());
  }
  // A send that is lost never arrives, and the comparison at the end reports it.
  for (let i = 0; i < 100 && (await world.server.messages()).length < count; i++) await sleep(100);
}

/** The length of every record. The browser's own estimate also counts space that it has yet to reclaim. */
const storedBytes = () =>
  tabs[0].page.evaluate(async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const db = await done(indexedDB.open('tabpost:ann'));
    const stores = [...db.objectStoreNames].map((name) =>
      done(db.transaction(name).objectStore(name).getAll()),
    );
    const { length } = JSON.stringify(await Promise.all(stores));
    db.close();
    return length;
  });

const samples = [];
const sample = async (phase) => {
  await settle();
  const heap = await browser.workerHeapBytes(world.site.url);
  samples.push({
    phase,
    sends: sent.flat().length,
    'worker heap kB': Math.round(heap / 1000),
    'stored kB': Math.round((await storedBytes()) / 1000),
  });
};

for (let round = 1; round <= SAMPLES; round++) {
  while (sent.flat().length < (total * round) / SAMPLES) {
    await sendBurst(pick(tabs));
    if (random() > 0.15) continue;
    const fault = pick(Object.keys(FAULTS));
    faults[fault] += 1;
    await FAULTS[fault]();
  }
  await sample('faults');
}
// A worker that is killed can't show a leak, so one worker then warms up and carries as many sends again.
for (let round = 1; round <= SAMPLES / 2; round++) {
  while (sent.flat().length < total + WARM_UP + (2 * total * round) / SAMPLES) await sendBurst(pick(tabs));
  await sample('one worker');
}

const received = await world.server.texts();
const unique = new Set(received);
const newest = new Map();
const lists = await Promise.all(
  tabs.map(({ page }) => page.evaluate(() => chat.messages.map(({ body }) => body.text))),
);
const grows = (column) => samples.at(-1)[column] > 1.15 * samples.at(-4)[column];
const problems = {
  lost: sent.flat().filter((text) => !unique.has(text)).length,
  doubled: received.length - unique.size,
  reordered: received.filter((text) => {
    const [tab, number] = text.split('-').map(Number);
    const late = number < newest.get(tab);
    newest.set(tab, number);
    return late;
  }).length,
  'tabs that differ from the server': lists.filter(
    (list) => String(list) !== String(received.slice(-list.length)),
  ).length,
  'figures still growing': ['worker heap kB', 'stored kB'].filter(grows).length,
};

console.table(samples);
console.log({ seed, sends: sent.flat().length, ...faults, ...problems });
await world.close();
await browser.close();
process.exitCode = Object.values(problems).some(Boolean) ? 1 : 0;
