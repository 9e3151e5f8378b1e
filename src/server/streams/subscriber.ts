import type { Head } from './log.ts';

export interface Subscriber {
  readonly account: string;
  /** Called once, before any update, with the head of each stream that the account can read. */
  start(heads: Map<string, Head>): void;
  /** A JSON list of one stream's updates. Subscribers that see the same get the same object. */
  updates(push: Push): void;
  signal(push: Push): void;
  /** The hub cannot continue without a hole. The subscriber must unsubscribe, and may start again. */
  lost(): void;
}

export interface Push {
  readonly json: string;
  /** How many subscribers the stream has. */
  readonly audience: number;
  /** For subscribers to share the frame that they make of it. */
  frame?: string;
}

/** A stream that has subscribers in this process. */
export interface LiveStream {
  key: string;
  /** How far subscribers have been pushed. */
  head: Head;
  /** The hub's clock when `head` last moved. */
  movedAt: number;
  subscribers: Set<Subscriber>;
}
