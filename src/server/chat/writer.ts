/**
 * Carries one generated text to its message. Each piece is stored, and then signalled, so a reader is never shown text
 * that the message won't keep. The log gets only the message's start and its end.
 */
import { textOf } from '../../chat/content.ts';
import type { Progress, StoredMessage, TextPiece } from '../../chat/protocol.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { MAX_PAYLOAD_BYTES } from '../../protocol/limits.ts';
import type { Awaitable, ModuleHost, Transaction } from '../api.ts';
import { chatLock, targetsOf } from './ids.ts';
import { endMessage } from './messages.ts';
import { extendText, findStreaming, LEASE_MS } from './streamed-text.ts';

const TICK_MS = 50;
/** A signal costs about 100 bytes, so fewer characters than this wait for more, though no longer than `SHORT_WAIT_MS`. */
const MIN_PIECE_LENGTH = 16;
const SHORT_WAIT_MS = 500;
/** With no new text it still renews its lease, and so also learns that the message was stopped. */
const HEARTBEAT_MS = 2000;
const MAX_SILENCE_MS = 300_000;
/** A longer piece might not fit in a signal. Its readers are told only that there is more. */
const MAX_SIGNALLED_LENGTH = 500;

export type Generate = (context: {
  signal: AbortSignal;
}) => Awaitable<AsyncIterable<string> | Iterable<string>>;

export class Writer {
  readonly #host: ModuleHost;
  readonly #chat: string;
  readonly #message: StoredMessage;
  /** Whose turn its transactions take. */
  readonly #account: string | undefined;
  readonly #controller = new AbortController();
  #text: string;
  #storedLength: number;
  #storedAt = Date.now();
  #heardAt = Date.now();
  #ending: Progress | undefined;

  constructor(host: ModuleHost, chat: string, message: StoredMessage, account: string | undefined) {
    this.#host = host;
    this.#chat = chat;
    this.#message = message;
    this.#account = account;
    this.#text = textOf(message.body);
    this.#storedLength = this.#text.length;
  }

  /** Resolves once the message has ended, or the database has been out of reach for the whole lease. */
  async run(generate: Generate): Promise<void> {
    this.#collect(generate).then(
      () => this.#end('finished'),
      (error) => this.#end('broken', error),
    );
    try {
      do await new Promise((resolve) => setTimeout(resolve, TICK_MS));
      while (await this.#step());
    } finally {
      this.#ending ??= 'stopped';
      if (this.#ending !== 'finished') this.#controller.abort();
    }
  }

  async #collect(generate: Generate): Promise<void> {
    let jsonLength = JSON.stringify(this.#message.body).length;
    for await (const piece of await generate({ signal: this.#controller.signal })) {
      if (this.#ending) return;
      if (typeof piece !== 'string') throw new TypeError(`It must yield strings, not ${typeof piece}.`);
      jsonLength += JSON.stringify(piece).length - 2;
      if (jsonLength > MAX_PAYLOAD_BYTES)
        throw new TabpostError(
          'payload-too-large',
          `Its body is over ${MAX_PAYLOAD_BYTES} characters of JSON.`,
        );
      this.#text += piece;
      this.#heardAt = Date.now();
    }
  }

  #end(progress: Progress, error?: unknown): void {
    if (!this.#ending && error !== undefined) this.#host.logError('A streamed message broke.', error);
    this.#ending ??= progress;
  }

  /** Returns whether to go on. */
  async #step(): Promise<boolean> {
    if (this.#host.closing.aborted) this.#end('broken');
    if (Date.now() - this.#heardAt > MAX_SILENCE_MS)
      this.#end('broken', new TabpostError('timeout', `It yielded nothing for ${MAX_SILENCE_MS} ms.`));
    if (!this.#isDue) return true;

    const ending = this.#ending;
    // Half of a surrogate pair would show as a broken character.
    const text =
      !ending && /[\ud800-\udbff]/.test(this.#text.slice(-1)) ? this.#text.slice(0, -1) : this.#text;
    try {
      const options = { locks: [chatLock(this.#chat)], account: this.#account };
      const goesOn = await this.#host.transaction((tx) => this.#store(tx, text, ending), options);
      if (goesOn) this.#signal(text);
      this.#storedLength = text.length;
      this.#storedAt = Date.now();
      return goesOn;
    } catch (error) {
      if (Date.now() - this.#storedAt > LEASE_MS || this.#host.closing.aborted) throw error;
      await new Promise((resolve) => setTimeout(resolve, SHORT_WAIT_MS));
      return true;
    }
  }

  get #isDue(): boolean {
    const length = this.#text.length - this.#storedLength;
    const isFirst = this.#storedLength === textOf(this.#message.body).length;
    if (this.#ending || length >= (isFirst ? 1 : MIN_PIECE_LENGTH)) return true;
    return Date.now() - this.#storedAt >= (length > 0 ? SHORT_WAIT_MS : HEARTBEAT_MS);
  }

  async #store(tx: Transaction, text: string, ending: Progress | undefined): Promise<boolean> {
    const streaming = await findStreaming(tx.sql, this.#chat, this.#message.position);
    if (streaming?.id !== this.#message.id) return false;
    if (ending) await endMessage(tx, this.#chat, this.#message, ending, text);
    else await extendText(tx.sql, streaming, text);
    return !ending;
  }

  #signal(text: string): void {
    const at = text.length - this.#storedLength > MAX_SIGNALLED_LENGTH ? text.length : this.#storedLength;
    const piece: TextPiece = {
      type: 'chat.text',
      chat: this.#chat,
      id: this.#message.id,
      at,
      text: text.slice(at),
    };
    for (const target of targetsOf(this.#chat)) this.#host.signal(target, piece);
  }
}
