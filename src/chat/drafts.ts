/**
 * Drafts, as values of `client.local`. The text, the reply target and each file have a key of their own, so that a
 * keystroke saves only the text, and one tab's typing never undoes another's attachment.
 */
import type { SendHandle } from '../client/handle.ts';
import type { LocalValue } from '../core/local-value.ts';
import { TabpostError } from '../protocol/errors.ts';
import type { Json } from '../protocol/json.ts';
import { MAX_FILES } from '../protocol/limits.ts';
import { randomId } from '../protocol/names.ts';
import type { Declared, Schema } from '../protocol/schema.ts';
import type { ChatSendOptions } from './chat.ts';
import type { Client } from './client.ts';
import type { Message } from './messages.ts';
import { perClient } from './per-client.ts';
import type { MessageId } from './protocol.ts';

export interface DraftContent extends Pick<Message, 'replyTo' | 'replyToKey'> {
  readonly text: string;
  readonly files: readonly File[];
}

/** What the user is writing in one chat. All tabs share it, and a change is in the getters when its call returns. */
export interface ChatDraft<Body = Json> extends DraftContent {
  /** Whether the stored draft has been read. Text that is typed before then is added to it. */
  readonly loaded: boolean;
  readonly isEmpty: boolean;
  subscribe(listener: () => void): () => void;
  setText(text: string): void;
  setReplyTo(message: Pick<Message, 'key' | 'id' | 'state'> | undefined): void;
  addFiles(files: Iterable<Blob>): void;
  removeFile(file: File): void;
  clear(): void;
  /** Sends `body` with the files and the reply target. The transaction that saves the send also clears the draft. */
  send(body: Body, options?: Pick<ChatSendOptions, 'ordered'>): SendHandle;
}

export interface DraftList {
  /** An immutable snapshot of those that are not empty, by chat. */
  readonly drafts: ReadonlyMap<string, DraftContent>;
  subscribe(listener: () => void): () => void;
}

type Kind = 'text' | 'reply' | 'file';
type FileLabel = { name: string; order: number };

const PREFIX = 'draft\0';
const NO_FILES: readonly File[] = [];
const EMPTY: DraftContent = { text: '', files: NO_FILES };

/** No chat's id has a NUL. */
const keyOf = (chat: string, kind: Kind, part = '') => `${PREFIX}${chat}\0${kind}\0${part}`;
const chatOfKey = (key: string) => key.slice(PREFIX.length, key.indexOf('\0', PREFIX.length));
const isSame = (one: readonly unknown[], other: readonly unknown[]) =>
  one.length === other.length && one.every((each, index) => each === other[index]);

const drafts = /* @__PURE__ */ perClient((client, chat) => new LiveDraft(client, chat));
const lists = /* @__PURE__ */ perClient((client) => new Drafts(client));

/** The same object for the same client and chat. */
export function draftOf<S extends Schema>(client: Client<S>, chat: string): ChatDraft<Declared<S, 'body'>> {
  return drafts(client, chat) as ChatDraft as ChatDraft<never>;
}

export function draftList<S extends Schema>(client: Client<S>): DraftList {
  return lists(client);
}

/** Sorts the local values by chat. What has not changed keeps its identity. */
class Drafts implements DraftList {
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly #client: Client;
  readonly #files = new WeakMap<LocalValue, File>();
  #values: readonly LocalValue[] | undefined;
  #parts = new Map<string, LocalValue[]>();
  #drafts = new Map<string, DraftContent>();

  constructor(client: Client) {
    this.#client = client;
  }

  readonly subscribe = (listener: () => void): (() => void) => this.#client.local.subscribe(listener);

  get drafts(): ReadonlyMap<string, DraftContent> {
    this.#refresh();
    return this.#drafts;
  }

  /** Texts by their key, and files in the order in which they were added. */
  partsOf(chat: string, kind: Kind): LocalValue[] {
    this.#refresh();
    const orderOf = ({ value }: LocalValue) => (kind === 'file' ? (value as FileLabel).order : 0);
    return (this.#parts.get(chat) ?? [])
      .filter(({ key, blob }) => key.startsWith(keyOf(chat, kind)) && (blob || kind !== 'file'))
      .sort((one, other) => orderOf(one) - orderOf(other) || (one.key < other.key ? -1 : 1));
  }

  fileOf(part: LocalValue): File {
    const blob = part.blob as Blob;
    const file =
      this.#files.get(part) ?? new File([blob], (part.value as FileLabel).name, { type: blob.type });
    this.#files.set(part, file);
    return file;
  }

  #refresh(): void {
    const { values } = this.#client.local;
    if (values === this.#values) return;
    const [lastParts, lastDrafts] = [this.#parts, this.#drafts];
    this.#values = values;
    this.#parts = new Map();
    for (const part of values) {
      const chat = part.key.startsWith(PREFIX) && chatOfKey(part.key);
      if (chat && !this.#parts.get(chat)?.push(part)) this.#parts.set(chat, [part]);
    }
    this.#drafts = new Map();
    for (const [chat, parts] of this.#parts) {
      const last = lastDrafts.get(chat) ?? EMPTY;
      this.#drafts.set(chat, isSame(parts, lastParts.get(chat) ?? []) ? last : this.#compose(chat, last));
    }
  }

  #compose(chat: string, last: DraftContent): DraftContent {
    const files = this.partsOf(chat, 'file').map((part) => this.fileOf(part));
    return {
      ...(this.partsOf(chat, 'reply')[0]?.value as Pick<Message, 'replyTo' | 'replyToKey'> | undefined),
      text: this.partsOf(chat, 'text')
        .map(({ value }) => value)
        .join(''),
      files: isSame(files, last.files) ? last.files : files,
    };
  }
}

class LiveDraft implements ChatDraft {
  readonly [Symbol.toStringTag] = 'Tabpost';
  readonly #client: Client;
  readonly #chat: string;
  readonly #all: Drafts;
  /** Text that is typed before the stored text is known goes here, so that it doesn't replace it. */
  readonly #earlyKey: string;
  /** A file is a new object once it is saved, and the app may still hold the earlier one. */
  readonly #fileKeys = new WeakMap<File, string>();

  constructor(client: Client, chat: string) {
    this.#client = client;
    this.#chat = chat;
    this.#all = lists(client);
    this.#earlyKey = keyOf(chat, 'text', String(Date.now()));
  }

  get text(): string {
    return this.#content.text;
  }

  get files(): readonly File[] {
    for (const part of this.#parts('file')) this.#fileKeys.set(this.#all.fileOf(part), part.key);
    return this.#content.files;
  }

  get replyTo(): MessageId | undefined {
    return this.#content.replyTo;
  }

  get replyToKey(): string | undefined {
    return this.#content.replyToKey;
  }

  get loaded(): boolean {
    return this.#client.local.loaded;
  }

  get isEmpty(): boolean {
    return this.#content === EMPTY;
  }

  readonly subscribe = (listener: () => void): (() => void) => this.#all.subscribe(listener);

  readonly setText = (text: string): void => {
    const key = this.loaded ? keyOf(this.#chat, 'text') : this.#earlyKey;
    const others = this.#parts('text').filter((part) => part.key !== key);
    this.#client.local.set(key, text || undefined);
    this.#remove(others);
  };

  readonly setReplyTo: ChatDraft['setReplyTo'] = (message) => {
    const target = message && {
      replyToKey: message.key,
      replyTo: message.state === 'sent' ? message.id : undefined,
    };
    this.#client.local.set(keyOf(this.#chat, 'reply'), target);
  };

  readonly addFiles = (files: Iterable<Blob>): void => {
    const added = [...files];
    const parts = this.#parts('file');
    if (parts.length + added.length > MAX_FILES || !added.every((file) => file instanceof Blob))
      throw new TabpostError('invalid-files', `A draft holds at most ${MAX_FILES} Files or Blobs.`);
    let order = (parts.at(-1)?.value as FileLabel | undefined)?.order ?? 0;
    for (const file of added) {
      const key = keyOf(this.#chat, 'file', randomId());
      const label: FileLabel = { name: (file as File).name || 'file', order: ++order };
      this.#fileKeys.set(file as File, key);
      this.#client.local.set(key, label, file);
    }
  };

  readonly removeFile = (file: File): void => {
    this.#remove(this.#parts('file').filter(({ key }) => key === this.#fileKeys.get(file)));
  };

  readonly clear = (): void => this.#remove(this.#parts('file', 'text', 'reply'));

  readonly send: ChatDraft['send'] = (body, { ordered } = {}) => {
    const chat = this.#client.chat(this.#chat, { lazy: true });
    const { files, replyTo: id, replyToKey: key } = this;
    // A message that was unconfirmed when it was chosen may have been cancelled since.
    const isShown = id === undefined && key !== undefined && chat.messages.some((each) => each.key === key);
    const clears = this.#parts('file', 'text', 'reply').map((part) => part.key);
    return chat.send(body, {
      files,
      clears,
      ordered,
      replyTo: isShown ? key : id === undefined ? id : { id },
    });
  };

  get #content(): DraftContent {
    return this.#all.drafts.get(this.#chat) ?? EMPTY;
  }

  #parts(...kinds: Kind[]): LocalValue[] {
    return kinds.flatMap((kind) => this.#all.partsOf(this.#chat, kind));
  }

  #remove(parts: LocalValue[]): void {
    for (const { key } of parts) this.#client.local.set(key, undefined);
  }
}
