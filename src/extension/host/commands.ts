/** What the popup's buttons do. */
import type { Client } from '../../client/index.ts';
import type { Part } from '../messages.ts';
import { captured } from '../payload.ts';
import type { Command } from '../popup-link.ts';
import { plainPart } from '../store.ts';
import { isParked, type Logins } from './logins.ts';
import type { Pages } from './pages.ts';
import type { People } from './people.ts';
import type { Texts } from './texts.ts';

interface Parts {
  client: Client;
  texts: Texts;
  people: People;
  logins: Logins;
  pages: Pages;
}

export async function runCommand(
  command: Command,
  { client, texts, people, logins, pages }: Parts,
): Promise<void> {
  const { outbox } = client;
  const id = 'id' in command ? command.id : undefined;
  const entry = outbox.entries.find(({ key }) => key === id);
  const payload = entry && captured(entry.payload);
  const text = texts.get(payload ? payload.typed : id);
  const authors = outbox.entries.map((each) => people.authorOf(captured(each.payload)));

  /** One answer counts for all that wait for it, so that they keep their order. */
  const sendParked = (claimed: string[]) => {
    people.claim(claimed, true);
    const mine = outbox.entries.filter(
      (each, index) => isParked(each) && people.relation(authors[index] as string) === 'same',
    );
    logins.forget(mine.map(({ key }) => key));
    for (const { key } of mine.sort((a, b) => a.shownAt - b.shownAt)) outbox.retry(key);
  };

  await people.lookClosely();
  if (command.t === 'claim') {
    people.claim([...authors, ...texts.all.map(({ person }) => person)], false);
    if (command.toSend) sendParked(authors);
  } else if (command.t === 'retry' && entry) {
    logins.forget([entry.key]);
    if (!isParked(entry)) outbox.retry(entry.key);
    sendParked(authors.filter((author) => people.maySee(author)));
  } else if ((command.t === 'discard' || command.t === 'arrived') && entry) {
    const state = command.t === 'arrived' ? 'delivered' : entry.doubt ? 'doubt' : 'discarded';
    texts.update(text?.id, { state, note: undefined, isNews: false });
    await outbox.discard(entry.key);
  } else if (command.t === 'seen') {
    for (const each of command.ids) texts.update(each, { isNews: false });
  } else if (command.t === 'erase') {
    texts.remove(command.id);
  } else if (command.t === 'erase-all') {
    const waiting = new Set(outbox.entries.map((each) => captured(each.payload).typed));
    for (const each of texts.all) if (!waiting.has(each.id)) texts.remove(each.id);
  } else if (command.t === 'put') {
    const parts: Part[] = text?.parts ?? [plainPart(payload?.text ?? '')];
    if (!(await pages.putBack(parts, text?.page, command.tabId)))
      throw new Error(
        'No open page of this site has a field for it. Open the place where you write, and try again.',
      );
  }
}
