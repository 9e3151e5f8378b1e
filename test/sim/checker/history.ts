/** What really happened, read from the server's log. */
import type { Note } from '../app/notes.ts';
import type { World } from '../world.ts';
import { checkEnding } from './streamed.ts';

/** An update's place in a stream. The tag tells the histories before and after a restore apart. */
export const placeOf = ({ pts, tag }) => `${pts} ${tag}`;

/** The server's name for a stream, which differs between accounts unless it is a channel. */
export const streamKey = (stream: string, account: string) =>
  stream.startsWith('channel:') ? stream : `${stream}:${account}`;

export interface Posted {
  id: string;
  mark: string;
  position: number;
  /** The chat's message before it. */
  previous: Posted | undefined;
  deleted: boolean;
  /** A restore or a wipe of the server has undone it. */
  undone?: boolean;
}

export class History {
  /** Every update there ever was, by its stream's key and its place. */
  readonly updates = new Map<string, { versions: string[]; follows: string }>();
  readonly messages = new Map<string, Posted>();
  /** The newest place of each stream. */
  heads = new Map<string, string>();
  /** A restore or a wipe has happened. */
  wasRewound = false;
  #newest = new Map<string, Posted>();
  #notes: { stream: string; note: Note }[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** `author` is the account whose send caused the update. */
  record(stream: string, update, previousTag: string, author: string | undefined): void {
    const { data, pts } = update;
    const follows = placeOf({ pts: pts - 1, tag: previousTag });
    this.#world.trace?.('server', `commits ${stream} ${JSON.stringify(update)}`);
    const name = `${stream} ${placeOf(update)}`;
    // An edit or a delete writes the row of an earlier update again.
    if (this.updates.get(name)?.versions.push(JSON.stringify(data))) return;
    this.updates.set(name, { versions: [JSON.stringify(data)], follows });
    this.heads.set(stream, placeOf(update));
    // A direct chat's update is logged once for each member.
    if (/:cy\d?$/.test(stream)) return;
    if (data.type === 'note') this.#notes.push({ stream, note: data });
    this.#follow(data);
    if (author) this.#world.sends.tookEffect(author, data);
  }

  notesOf(account: string, list: string): Note[] {
    const own = this.#notes.filter(({ stream }) => stream === streamKey('account', account));
    return own.map(({ note }) => note).filter((note) => note.list === list);
  }

  /** Returns a function that goes back to this moment, as the server's database is about to. */
  backUp(): () => void {
    const heads = new Map(this.heads);
    const newest = new Map(this.#newest);
    const notes = [...this.#notes];
    const kept = new Set(this.messages.values());
    const rewindSends = this.#world.sends.backUp();
    return () => {
      this.heads = new Map(heads);
      this.#newest = new Map(newest);
      this.#notes = [...notes];
      this.wasRewound = true;
      for (const posted of this.messages.values()) posted.undone ||= !kept.has(posted);
      rewindSends();
    };
  }

  #follow(data): void {
    if (data.type === 'chat.delete') this.messages.get(data.id).deleted = true;
    if (data.type === 'chat.edit' && data.progress) checkEnding(this.#world, data);
    if (data.type !== 'chat.message') return;
    const { id, position, body } = data.message;
    const posted = { id, position, mark: body.mark, previous: this.#newest.get(data.chat), deleted: false };
    this.messages.set(id, posted);
    this.#newest.set(data.chat, posted);
  }
}
