/** What the popup and the badge show of a site. No I/O happens here. */
import type { OutboxEntry } from '../../client/index.ts';
import { captured } from '../payload.ts';
import type { Counts, Item, SiteReport, Watch } from '../popup-link.ts';
import { type KeptText, plainPart, type Site } from '../store.ts';
import { CHECKING } from './courier.ts';
import { isParked, LOGIN_CHANGED } from './logins.ts';
import type { People } from './people.ts';
import { messageOf, type Texts } from './texts.ts';

const CHECK_THE_SITE = 'Look on the site before you send it again.';

export interface SiteState {
  site: Site;
  entries: readonly OutboxEntry[];
  texts: Texts;
  people: People;
  embeds: string[];
}

export const needsUser = ({ state }: OutboxEntry): boolean => state === 'failed' || state === 'unknown';

/** It has met an obstacle, and is not just on its way. */
export const isHeldUp = ({ error }: OutboxEntry): boolean => !!error && error.code !== CHECKING.code;

/** Case, accents and runs of spaces make no difference to a search. */
const fold = (text: string) =>
  text.normalize('NFKD').replace(/\p{M}/gu, '').replace(/\s+/g, ' ').toLowerCase();

export function countsOf({ entries: all, texts, people }: SiteState): Counts {
  const stuck = new Set(all.filter(isHeldUp).map(({ lane }) => lane));
  const entries = all.filter(
    ({ lane, state, payload }) =>
      state !== 'sent' && stuck.has(lane) && people.relation(people.authorOf(captured(payload))) !== 'other',
  );
  const news = texts.all.filter(({ isNews, person }) => isNews && people.maySee(person));
  const doubts = news.filter(({ state }) => state === 'doubt').length;
  return {
    waiting: entries.length + doubts,
    needsUser: entries.some(needsUser) || doubts > 0,
    delivered: news.length - doubts,
  };
}

export function reportOf(state: SiteState, { search, limit }: Watch): SiteReport {
  const { site, texts, people, embeds } = state;
  const entries = state.entries
    .filter((entry) => entry.state !== 'sent')
    .sort((a, b) => a.shownAt - b.shownAt);
  const authorOf = ({ payload }: OutboxEntry) => people.authorOf(captured(payload));
  const waiting = new Set(entries.map(({ payload }) => captured(payload).typed));
  const kept = texts.all.filter(({ id }) => !waiting.has(id)).reverse();
  const mine = kept.filter(({ person }) => people.maySee(person));
  const words = fold(search).trim().split(' ');
  const found = mine.filter(({ isNews, parts }) => {
    const all = search ? fold(parts.map(({ text }) => text).join(' ')) : '';
    return search ? words.every((word) => all.includes(word)) : !isNews;
  });
  const hidden = (persons: string[], relation: string) =>
    persons.filter((person) => !people.maySee(person) && people.relation(person) === relation).length;
  const gap = waiting.size === 0 ? mine.find((text) => text.state !== 'kept')?.state : undefined;
  const previews = mine.filter(({ id }) => site.proposals?.some(({ typed }) => typed === id));
  const stuck = new Set(entries.filter(isHeldUp).map(({ lane }) => lane));
  return {
    entries: entries
      .filter((entry) => people.maySee(authorOf(entry)))
      .map((entry) => entryItem(entry, state, stuck)),
    news: search
      ? []
      : mine
          .filter(({ isNews }) => isNews)
          .reverse()
          .map(textItem),
    recent: found.slice(0, limit).map(textItem),
    hasMore: found.length > limit,
    keptCount: mine.length,
    earlier: {
      entries: hidden(entries.map(authorOf), 'unsure'),
      texts: hidden(
        kept.map(({ person }) => person),
        'unsure',
      ),
    },
    others: hidden(entries.map(authorOf), 'other'),
    gap: gap === 'escaped' || gap === 'steps' ? gap : undefined,
    previews: Object.fromEntries(previews.map(({ id, parts }) => [id, messageOf(parts)])),
    embeds,
  };
}

function textItem({
  id,
  parts,
  at,
  state,
  note,
}: Pick<KeptText, 'id' | 'parts' | 'at' | 'state' | 'note'>): Item {
  const details = parts.filter(({ isMain }) => !isMain).map(({ label, text }) => ({ label, text }));
  return { id, text: messageOf(parts), details, at, state, note };
}

function entryItem(entry: OutboxEntry, { texts, people }: SiteState, stuck: Set<string>): Item {
  const { key, state, error, lane, shownAt } = entry;
  const payload = captured(entry.payload);
  const parts = texts.get(payload.typed)?.parts ?? [plainPart(payload.text)];
  const item = textItem({ id: key, parts, at: shownAt, state: 'kept' });
  const note = isHeldUp(entry) ? error?.message : undefined;
  if (state === 'unknown')
    return {
      ...item,
      state,
      note: error?.code === 'may-have-been-sent' ? CHECK_THE_SITE : `${note} ${CHECK_THE_SITE}`,
    };
  if (state !== 'failed') return { ...item, state: stuck.has(lane) ? 'waiting' : 'sending', note };
  const isAsked = isParked(entry) && people.relation(people.authorOf(payload)) === 'unsure';
  return {
    ...item,
    state,
    note: isAsked && error?.code !== LOGIN_CHANGED.code ? `${note} Then press Retry.` : note,
  };
}
