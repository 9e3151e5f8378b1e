/** Sites and notices. They are in IndexedDB because the worker and the offscreen document lack `storage`. */
import { type DBSchema, type IDBPDatabase, openDB } from 'idb';
import type { Proposal } from './rules/learn.ts';
import type { Rule } from './rules/schema.ts';

const NAME = 'tabpost-extension';
const MAX_NOTICES_PER_SITE = 500;

export interface Site {
  origin: string;
  rules: Rule[];
  /** Present while the extension watches for a message to learn from. */
  proposals?: Proposal[];
}

/** Something to tell the user. A frame is `kept` until its echo, and `unconfirmed` if that doesn't come. */
export interface Notice {
  origin: string;
  id: string;
  state: 'delivered' | 'kept' | 'unconfirmed';
  text: string;
  at: number;
}

interface Schema extends DBSchema {
  sites: { key: string; value: Site };
  notices: { key: [origin: string, id: string]; value: Notice };
}

type Topic = 'sites' | 'notices';

let opened: Promise<IDBPDatabase<Schema>> | undefined;
let announcer: BroadcastChannel | undefined;

function database(): Promise<IDBPDatabase<Schema>> {
  opened ??= openDB<Schema>(NAME, 1, {
    upgrade(created) {
      created.createObjectStore('sites', { keyPath: 'origin' });
      created.createObjectStore('notices', { keyPath: ['origin', 'id'] });
    },
    terminated() {
      opened = undefined;
    },
  });
  return opened;
}

function announce(topic: Topic): void {
  announcer ??= new BroadcastChannel(NAME);
  announcer.postMessage(topic);
}

/** Calls `listener` after each change, from any part of the extension. Returns a function that stops it. */
export function onChange(topic: Topic, listener: () => void): () => void {
  const channel = new BroadcastChannel(NAME);
  channel.onmessage = ({ data }) => data === topic && listener();
  return () => channel.close();
}

export async function listSites(): Promise<Site[]> {
  return (await database()).getAll('sites');
}

export async function getSite(origin: string): Promise<Site | undefined> {
  return (await database()).get('sites', origin);
}

/** Atomic. If `change` returns nothing, the site is removed. */
export async function updateSite(origin: string, change: (site?: Site) => Site | undefined): Promise<void> {
  const { store, done } = (await database()).transaction('sites', 'readwrite', { durability: 'strict' });
  const site = change(await store.get(origin));
  await Promise.all([site ? store.put(site) : store.delete(origin), done]);
  announce('sites');
}

const noticesOf = (origin: string) => IDBKeyRange.bound([origin], [origin, []]);
const oldestFirst = (a: Notice, b: Notice) => a.at - b.at;

export async function listNotices(origin?: string): Promise<Notice[]> {
  const notices = await (await database()).getAll('notices', origin ? noticesOf(origin) : null);
  return notices.sort(oldestFirst);
}

/** At the limit, news of a delivery makes room. Text that may not have arrived is never dropped for another. */
export async function putNotice(notice: Notice): Promise<void> {
  const { origin, id } = notice;
  const { store, done } = (await database()).transaction('notices', 'readwrite', { durability: 'strict' });
  const [count, present] = await Promise.all([store.count(noticesOf(origin)), store.count([origin, id])]);
  const isFull = count >= MAX_NOTICES_PER_SITE && !present;
  const all = isFull ? await store.getAll(noticesOf(origin)) : [];
  const spare = all.sort(oldestFirst).find(({ state }) => state === 'delivered');
  await Promise.all([
    spare && store.delete([origin, spare.id]),
    (!isFull || spare) && store.put(notice),
    done,
  ]);
  announce('notices');
}

/** Without an id, all of the site's. */
export async function removeNotices(origin: string, id?: string): Promise<void> {
  await (await database()).delete('notices', id === undefined ? noticesOf(origin) : [origin, id]);
  announce('notices');
}
