/** Promise 4, for what `client.subscribe()` delivers. */
import type { Tab } from '../tab.ts';
import { placeOf, streamKey } from './history.ts';

/** What an app would store: a cursor, and for each stream the places at which its state may be. */
export interface Bookmark {
  cursor?: string;
  places: Record<string, string[] | undefined>;
}

/** Returns the bookmark after an event of `client.subscribe()`. */
export function checkEvent(tab: Tab, before: Bookmark, event): Bookmark {
  const { world, account, page } = tab;
  const places = event.type === 'reset' && !event.stream ? {} : { ...before.places };
  if (event.type === 'reset') {
    world.note(`state: subscriber reset (${event.reason})`, event.stream);
    if (event.stream)
      places[event.stream] =
        event.reason === 'gone' ? [] : world.wire.snapshotPlaces.get(JSON.stringify(event.snapshot));
  }
  for (const update of event.updates ?? []) {
    const { stream } = update;
    const place = placeOf(update.data.cursor ?? update);
    const name = `${stream} ${place}`;
    const real = world.history.updates.get(`${streamKey(stream, account)} ${place}`);
    if (!real?.versions.includes(JSON.stringify(update.data)))
      world.fail('invented update', `${page.name} got ${name}, which is not in ${account}'s log`);
    else if (places[stream]?.includes(real.follows) === false)
      world.fail('hole or repeat', `${page.name} got ${name} after ${places[stream]}`);
    places[stream] = [place];
  }
  return { cursor: event.cursor, places };
}
