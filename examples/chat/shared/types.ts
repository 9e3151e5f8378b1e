import type { ChatInfo } from 'tabpost/server';

export const MAX_TEXT_LENGTH = 10_000;

export interface Body {
  text: string;
}

export type Membership = { type: 'channel.join' | 'channel.leave'; channel: string };

/** The demo's types, declared once for the client and its hooks. */
export interface DemoSchema {
  body: Body;
  operation: Membership;
  signal: { type: 'chat.typing'; chat: string; user?: string };
}

/** The answer to the query `directory`. */
export interface Directory {
  /** Those that the account is in. */
  chats: ChatInfo[];
  channels: string[];
  people: string[];
}

/** A row of `/lab/order`: a chat's newest messages, straight from the database. */
export interface ServerRow {
  position: number;
  from: string;
  text: string;
  files: string[];
  /** How many repeats of the send were answered from its stored result. */
  repeats: number;
}
