/** What the processes of one server tell each other. None of it is needed for correctness of the log. */
import { chunk } from './collections.ts';
import { randomTag } from './random.ts';
import { type Database, MAX_MESSAGE_BYTES } from './sql/database.ts';

export interface DeviceClaim {
  /** Scoped to its account. */
  device: string;
  epoch: number;
  at: number;
}

export type PeerMessage =
  | { t: 'wake'; keys: string[] }
  | { t: 'signal'; key: string; json: string; except?: string }
  | { t: 'disconnect'; account: string }
  | ({ t: 'claim' } & DeviceClaim);

const ENVELOPE_BYTES = 100;

export class Peers {
  readonly #database: Database;
  #id = randomTag();

  constructor(database: Database) {
    this.#database = database;
  }

  encode(message: PeerMessage): string {
    return `${this.#id} ${JSON.stringify(message)}`;
  }

  /** Nothing, if the message is this process's own or not tabpost's. */
  decode(text: string): PeerMessage | undefined {
    if (text.startsWith(this.#id)) return undefined;
    try {
      return JSON.parse(text.slice(this.#id.length));
    } catch {
      return undefined;
    }
  }

  send(message: PeerMessage): void {
    this.#database.broadcast(this.encode(message));
  }

  encodeWakes(keys: string[]): string[] {
    const sizeOf = (key: string) => Buffer.byteLength(JSON.stringify(key)) + 1;
    const runs = chunk(keys, Number.POSITIVE_INFINITY, MAX_MESSAGE_BYTES - ENVELOPE_BYTES, sizeOf);
    return runs.map((run) => this.encode({ t: 'wake', keys: run }));
  }

  /** A commit that seemed to fail may still land. Under a new id, its notification counts as another process's. */
  disownSent(): void {
    this.#id = randomTag();
  }
}
