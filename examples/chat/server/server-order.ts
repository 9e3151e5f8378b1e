import type { ChatModule, MessageId, OutcomeEvent, Sql } from 'tabpost/server';
import * as v from 'valibot';
import type { ServerRow } from '../shared/types.ts';
import { textOf } from './body.ts';

const ROWS = 12;
const MAX_REMEMBERED = 10_000;
const PostedSchema = v.object({ id: v.string() });

/** The lab's view of the database. It is read over plain HTTP, so that no injected fault can colour it. */
export class ServerOrder {
  readonly #chat: ChatModule;
  readonly #repeats = new Map<MessageId, number>();

  constructor(chat: ChatModule) {
    this.#chat = chat;
  }

  readonly noteOutcome = ({ outcome }: OutcomeEvent): void => {
    if (outcome.status !== 'sent' || !outcome.repeat || !v.is(PostedSchema, outcome.result)) return;
    const { id } = outcome.result;
    this.#repeats.set(id, (this.#repeats.get(id) ?? 0) + 1);
    const [oldest = id] = this.#repeats.keys();
    if (this.#repeats.size > MAX_REMEMBERED) this.#repeats.delete(oldest);
  };

  async read(sql: Sql, chat: string, account: string): Promise<ServerRow[]> {
    if (!(await this.#chat.listMembers(sql, chat)).includes(account)) return [];
    const { messages } = await this.#chat.history(sql, chat, { limit: ROWS });
    return messages.map(({ id, position, from, body, files = [] }) => ({
      position,
      from,
      text: textOf(body),
      files: files.map(({ name }) => name),
      repeats: this.#repeats.get(id) ?? 0,
    }));
  }
}
