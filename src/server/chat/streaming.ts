/** Starts streamed messages, serves their text, and ends those whose writer has died. */
import { textOf } from '../../chat/content.ts';
import type { MessageId, StoredMessage, TextPiece } from '../../chat/protocol.ts';
import { TabpostError } from '../../protocol/errors.ts';
import { isObject } from '../../protocol/json.ts';
import {
  type ModuleHost,
  RejectError,
  RetryError,
  type SendContext,
  type Sql,
  type Transaction,
} from '../api.ts';
import { chatLock, checkName, positionOfId } from './ids.ts';
import { addMessage, endMessage, findMessage, type NewMessage } from './messages.ts';
import { beginText, findStreaming, readText, type Streaming } from './streamed-text.ts';
import { type Generate, Writer } from './writer.ts';

const MAX_STREAMING_PER_ACCOUNT = 50;
const BUSY_WAIT_MS = 1000;
/** A reader who asks for the text of a dead message starts a sweep at once. This is for those that nobody reads. */
const SWEEP_MS = 60_000;
const SWEPT_AT_ONCE = 100;

export interface NewStreamedMessage extends NewMessage {
  /** Only this account may stop it. By default that is the sender whose transaction this is, or else any member. */
  askedBy?: string;
}

export class StreamedMessages {
  readonly #writing = new Set<Promise<void>>();
  /** Each starts a sweep on one of the servers that have this module. */
  readonly #sweepers = new Set<() => void>();

  /** The caller holds the chat's lock. */
  async begin(
    tx: Transaction & Partial<SendContext>,
    chat: string,
    { askedBy = tx.account || undefined, ...fields }: NewStreamedMessage,
    generate: Generate,
  ): Promise<StoredMessage> {
    if (typeof generate !== 'function')
      throw new TabpostError(
        'invalid-options',
        'chat.stream needs a function that returns the pieces of text.',
      );
    if (typeof fields.body !== 'string' && !isObject(fields.body))
      throw new TabpostError('invalid-payload', "A streamed message's body must be a string or an object.");
    if (askedBy !== undefined) await checkRoom(tx.sql, checkName(askedBy, 'askedBy'));
    const message = await addMessage(tx, chat, fields, 'streaming');
    await beginText(tx.sql, chat, message, askedBy ?? '', textOf(message.body).length);
    const stored = structuredClone(message);
    tx.afterCommit((host) => {
      const writing = new Writer(host, chat, stored, askedBy)
        .run(generate)
        .finally(() => this.#writing.delete(writing));
      this.#writing.add(writing);
      return writing;
    });
    return message;
  }

  async idle(): Promise<void> {
    // A task of a commit that has just been answered starts in a microtask.
    do await Promise.allSettled(this.#writing);
    while (this.#writing.size > 0);
  }

  /** Nothing once the message has ended, because its update brings the whole text. */
  async read(sql: Sql, chat: string, id: MessageId, from: number): Promise<TextPiece | null> {
    const streaming = await findStreaming(sql, chat, positionOfId(id) ?? 0);
    if (streaming?.id !== id) return null;
    if (streaming.expires_at < Date.now()) for (const sweep of this.#sweepers) sweep();
    const text = await readText(sql, chat, streaming.position, from);
    return { type: 'chat.text', chat, id, at: streaming.length - text.length, text };
  }

  watch(host: ModuleHost): void {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isSweeping = false;
    const sweep = async () => {
      if (isSweeping) return;
      isSweeping = true;
      clearTimeout(timer);
      const waitMs = await endExpired(host).catch((error) => {
        if (!host.closing.aborted) host.logError('Could not look for broken streamed messages.', error);
        return SWEEP_MS;
      });
      isSweeping = false;
      if (host.closing.aborted) return;
      timer = setTimeout(sweep, waitMs);
      timer.unref?.();
    };
    this.#sweepers.add(sweep);
    host.closing.addEventListener('abort', () => {
      clearTimeout(timer);
      this.#sweepers.delete(sweep);
    });
    void sweep();
  }
}

/** A member's request. One that comes after the end has nothing left to do. */
export async function stopMessage(tx: SendContext, chat: string, id: unknown): Promise<void> {
  const message = await findMessage(tx.sql, chat, id);
  const streaming = message && (await findStreaming(tx.sql, chat, message.position));
  if (!streaming) return;
  if (streaming.asked_by && streaming.asked_by !== tx.account)
    throw new RejectError('forbidden', 'Only the person who asked for this message can stop it.');
  await endMessage(tx, chat, message, 'stopped');
}

async function checkRoom(sql: Sql, account: string): Promise<void> {
  const open = await sql.all('SELECT 1 FROM tabpost_streaming WHERE asked_by = ?', [account]);
  if (open.length < MAX_STREAMING_PER_ACCOUNT) return;
  const message = `An account can have ${MAX_STREAMING_PER_ACCOUNT} messages streamed at once.`;
  throw new RetryError('busy', message, { waitMs: BUSY_WAIT_MS });
}

/** Returns how long to wait before looking again. */
async function endExpired(host: ModuleHost): Promise<number> {
  const select = `SELECT * FROM tabpost_streaming ORDER BY expires_at LIMIT ${SWEPT_AT_ONCE}`;
  const soonest = await host.read((sql) => sql.all<Streaming>(select));
  for (const { chat, position, id, expires_at } of soonest) {
    if (expires_at >= Date.now()) return Math.min(expires_at - Date.now() + 1, SWEEP_MS);
    const end = async (tx: Transaction) => {
      // Its writer may have been only slow.
      if ((await findStreaming(tx.sql, chat, position))?.expires_at !== expires_at) return;
      await endMessage(tx, chat, (await findMessage(tx.sql, chat, id)) as StoredMessage, 'broken');
    };
    await host.transaction(end, { locks: [chatLock(chat)] });
  }
  return soonest.length > 0 ? 0 : SWEEP_MS;
}
