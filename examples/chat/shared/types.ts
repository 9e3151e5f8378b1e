export const MAX_TEXT_LENGTH = 10_000;

export interface Body {
  text: string;
}

export type Membership = { type: 'channel.join' | 'channel.leave'; channel: string };

/** The demo's types, declared once for the page and the server. */
export interface DemoSchema {
  body: Body;
  operation: Membership;
  queries: { directory: { result: Directory } };
  signal: { type: 'chat.typing'; chat: string; user?: string };
}

/** Who and what there is to talk to. */
export interface Directory {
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
