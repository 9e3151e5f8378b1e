import { Listeners } from '../client/listeners.ts';
import { isObject } from '../protocol/json.ts';
import type { Schema } from '../protocol/schema.ts';
import type { Client } from './client.ts';
import { textOf } from './content.ts';
import { perClient } from './per-client.ts';
import type { MessageId, Progress, TextPiece } from './protocol.ts';

/** The server signals at least every 2 s. After a longer silence, it is asked. */
const SILENCE_MS = 3000;
/** While the answers bring text that no signal has, as behind a pooler that passes none between processes. */
const POLL_MS = 400;

/** The text of one message. It grows while the message is `streaming` and this has a subscriber. */
export interface StreamedText {
  readonly text: string;
  subscribe(listener: () => void): () => void;
}

export interface TextSource {
  readonly id: MessageId;
  readonly body?: unknown;
  readonly progress?: Progress;
}

/** Those that have a subscriber, by client and message. */
const followed = /* @__PURE__ */ perClient((client) => ({ client, followers: new Map<string, Follower>() }));

/** Takes any message or preview. Ask again when that changes: once it has ended, its body has the whole text. */
export function streamedText<S extends Schema>(
  client: Client<S>,
  chat: string,
  message: TextSource,
): StreamedText {
  const { id, progress } = message;
  const first = textOf(message.body);
  if (progress !== 'streaming') return { text: first, subscribe: () => () => undefined };
  const { followers, client: untyped } = followed(client);
  const name = JSON.stringify([chat, id]);

  return {
    get text() {
      return followers.get(name)?.text ?? first;
    },
    subscribe(listener) {
      const follower = followers.get(name) ?? new Follower(untyped, chat, id, first);
      followers.set(name, follower);
      const unsubscribe = follower.listeners.add(listener);
      const user = {};
      follower.users.add(user);
      return () => {
        unsubscribe();
        follower.users.delete(user);
        // Later, so that the text stays when a component only swaps one subscription for the next.
        queueMicrotask(() => {
          if (follower.users.size > 0 || followers.get(name) !== follower) return;
          followers.delete(name);
          follower.stop();
        });
      };
    },
  };
}

/** Joins pieces by their offset, so a repeat adds nothing, and a hole is fetched before anything after it shows. */
class Follower {
  text: string;
  readonly listeners = new Listeners();
  readonly users = new Set<object>();
  readonly #client: Client;
  readonly #address: { chat: string; id: MessageId };
  readonly #stops: (() => void)[];
  /** Those that begin after the end of the text. */
  #early: TextPiece[] = [];
  #isAsking = false;
  #isStopped = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(client: Client, chat: string, id: MessageId, text: string) {
    this.text = text;
    this.#client = client;
    this.#address = { chat, id };
    let { connection } = client.status;
    this.#stops = [
      client.onSignal((data: unknown) => {
        if (!isObject(data) || data.type !== 'chat.text' || data.chat !== chat || data.id !== id) return;
        this.#take(data as unknown as TextPiece);
        this.#askIn(SILENCE_MS);
        if (this.#early.length > 0) void this.#ask();
      }),
      client.onStatus((status) => {
        if (status.connection !== connection) void this.#ask();
        connection = status.connection;
      }),
    ];
    void this.#ask();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    for (const stop of this.#stops) stop();
  }

  #take(piece: TextPiece): void {
    const { length } = this.text;
    const pieces = [...this.#early, piece].sort((one, other) => one.at - other.at);
    this.#early = [];
    for (const each of pieces) {
      if (each.at > this.text.length) this.#early.push(each);
      else this.text += each.text.slice(this.text.length - each.at);
    }
    if (this.text.length > length) this.listeners.emitSoon();
  }

  async #ask(): Promise<void> {
    if (this.#isAsking || this.#client.status.connection !== 'online') return;
    this.#isAsking = true;
    const params = { ...this.#address, at: this.text.length };
    const piece = await this.#client.query<TextPiece | null>('chat.text', params).catch(() => null);
    this.#isAsking = false;
    const { length } = this.text;
    if (piece) this.#take(piece);
    else this.#early = [];
    this.#askIn(this.text.length > length || this.#early.length > 0 ? POLL_MS : SILENCE_MS);
  }

  #askIn(delayMs: number): void {
    clearTimeout(this.#timer);
    if (!this.#isStopped) this.#timer = setTimeout(() => this.#ask(), delayMs);
  }
}
