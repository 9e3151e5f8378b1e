/** What the extension stores beside its outboxes. It is in IndexedDB because the offscreen document lacks `storage`. */
import { type DBSchema, type IDBPDatabase, type IDBPTransaction, openDB, type StoreNames } from 'idb';
import type { Part } from './messages.ts';
import type { Proposal } from './rules/learn.ts';
import { renewReadyRule } from './rules/ready.ts';
import type { Rule } from './rules/schema.ts';

const NAME = 'tabpost-extension';
export const KEEP_DAYS = 7;
/** Whoever was signed in when the site was first seen. */
export const FIRST_PERSON = 'first';

export interface Site {
  origin: string;
  rules: Rule[];
  /** The origins of its frames that are protected with it. */
  frames?: string[];
  /** Rules that were learned, and wait for the user's word. */
  proposals?: Proposal[];
  /** The names of proposals that the user turned down. */
  declined?: string[];
}

/** It names only what it touches, so that a rule added in the meantime stays. */
export interface SiteChange {
  origin: string;
  put?: Rule[];
  /** By name. */
  remove?: string[];
  frames?: string[];
}

/**
 * `kept` claims nothing. `escaped`: no rule caught it. `steps`: it takes several requests, so no rule can.
 * `watched`: a frame that waits for its echo. `doubt`: it may or may not have arrived.
 */
export type TextState =
  'kept' | 'escaped' | 'steps' | 'watched' | 'doubt' | 'refused' | 'discarded' | 'delivered';

/** What the user typed for one send. */
export interface KeptText {
  origin: string;
  id: string;
  at: number;
  person: string;
  parts: Part[];
  /** The address of its page, without the query. */
  page?: string;
  state: TextState;
  note?: string;
  /** The user has yet to hear of its state. */
  isNews?: boolean;
  /** It was read from a request, and not seen being typed, so it is kept only while it is news. */
  isBorrowed?: boolean;
}

/** One stretch of time in which the same person was signed in, as far as could be seen. Only hashes are stored. */
export interface Person {
  /** Stretches with no clear change of user between them share it, and see each other's text. */
  circle: string;
  user?: string;
  session?: string;
  /** The later stretch in which the user said that this one's messages are theirs. */
  claimedBy?: string;
}

export interface PeopleRecord {
  origin: string;
  current: string;
  /** When the sign-in last clearly changed. */
  since: number;
  persons: Record<string, Person>;
  /** For each address, its login cookies as they were last seen. */
  jars: Record<string, Jar>;
  /** Cookies that change with a send's reply, and so say nothing of who is signed in. */
  rotating: string[];
  /** For each rule, whose bearer token its last send carried. */
  bearers: Record<string, string>;
  /** The cookie stamps of those entries of format 1 that are the first person's. */
  firstStamps: string[];
}

export type Jar = Record<string, { hash: string; isLogin: boolean }>;

interface Schema extends DBSchema {
  sites: { key: string; value: Site };
  /** Changes that wait for the browser's permission prompt. */
  pending: { key: string; value: SiteChange };
  people: { key: string; value: PeopleRecord };
  texts: { key: [origin: string, id: string]; value: KeptText };
  /** Format 1 only. */
  notices: {
    key: [origin: string, id: string];
    value: {
      origin: string;
      id: string;
      state: 'delivered' | 'kept' | 'unconfirmed';
      text: string;
      at: number;
    };
  };
}

let opened: Promise<IDBPDatabase<Schema>> | undefined;
let announcer: BroadcastChannel | undefined;

function database(): Promise<IDBPDatabase<Schema>> {
  opened ??= openDB<Schema>(NAME, 2, {
    upgrade(created, from, _, transaction) {
      for (const name of ['pending', 'people'] as const)
        created.createObjectStore(name, { keyPath: 'origin' });
      created.createObjectStore('texts', { keyPath: ['origin', 'id'] });
      if (from === 0) created.createObjectStore('sites', { keyPath: 'origin' });
      else void migrate(transaction);
    },
    terminated() {
      opened = undefined;
    },
  });
  return opened;
}

/** Format 1's proposals were guessed without a reply, and are learned again from the next send. */
async function migrate(
  transaction: IDBPTransaction<Schema, StoreNames<Schema>[], 'versionchange'>,
): Promise<void> {
  const sites = transaction.objectStore('sites');
  for (const { origin, rules } of await sites.getAll())
    await sites.put({ origin, rules: rules.flatMap(renewReadyRule) });
  for (const { origin, id, state, text, at } of await transaction.objectStore('notices').getAll()) {
    await transaction.objectStore('texts').put({
      origin,
      id,
      at,
      person: FIRST_PERSON,
      parts: [plainPart(text)],
      state: state === 'delivered' ? state : 'doubt',
      isNews: true,
      isBorrowed: true,
    });
  }
  transaction.db.deleteObjectStore('notices');
}

export const plainPart = (text: string): Part => ({ text, label: '', path: [], isMain: true });

/** Calls `listener` after each change of a site, from any part of the extension. Returns a function that stops it. */
export function onSitesChange(listener: () => void): () => void {
  const channel = new BroadcastChannel(NAME);
  channel.onmessage = () => listener();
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
  announcer ??= new BroadcastChannel(NAME);
  announcer.postMessage(origin);
}

export function applyChange(
  site: Site | undefined,
  { origin, put = [], remove = [], frames = [] }: SiteChange,
): Site {
  const names = new Set([...put.map(({ name }) => name), ...remove]);
  return {
    ...site,
    origin,
    rules: [...put, ...(site?.rules ?? []).filter(({ name }) => !names.has(name))],
    frames: [...new Set([...(site?.frames ?? []), ...frames])],
    proposals: site?.proposals?.filter(({ rule }) => !names.has(rule.name)),
  };
}

export async function listPending(): Promise<SiteChange[]> {
  return (await database()).getAll('pending');
}

export async function setPending(origin: string, change: SiteChange | undefined): Promise<void> {
  const stored = await database();
  await (change ? stored.put('pending', change) : stored.delete('pending', origin));
}

export async function getPeople(origin: string): Promise<PeopleRecord | undefined> {
  return (await database()).get('people', origin);
}

export async function putPeople(record: PeopleRecord): Promise<void> {
  const { store, done } = (await database()).transaction('people', 'readwrite', { durability: 'strict' });
  await Promise.all([store.put(record), done]);
}

const textsOf = (origin: string) => IDBKeyRange.bound([origin], [origin, []]);

export async function listTexts(origin: string): Promise<KeptText[]> {
  return (await (await database()).getAll('texts', textsOf(origin))).sort((a, b) => a.at - b.at);
}

export async function putText(text: KeptText): Promise<void> {
  await (await database()).put('texts', text);
}

export async function removeText(origin: string, id: string): Promise<void> {
  await (await database()).delete('texts', [origin, id]);
}

/** All that is stored here about a site, but its rules. */
export async function eraseRecords(origin: string): Promise<void> {
  const stored = await database();
  await Promise.all([stored.delete('texts', textsOf(origin)), stored.delete('people', origin)]);
}
