import { getOrCreate } from '../collections.ts';
import { type Change, isDraft } from '../streams/log.ts';

/** What a row costs to write, besides its text. */
const ROW_BYTES = 1024;
/** A revision rewrites the whole row of the log that it falls in. */
const REVISION_BYTES = 32 * 1024;

/** What one account's jobs took. */
interface Bill {
  handlerMs: number;
  bytes: number;
  /** The length of its updates, by their stream's key. */
  published: Map<string, number>;
}

const newBill = (): Bill => ({ handlerMs: 0, bytes: 0, published: new Map() });

/** What the jobs of a batch took. Each entry goes to the account whose job was begun last. */
export class Bills {
  readonly byAccount = new Map<string | undefined, Bill>();
  /** The text that all jobs have read or made. */
  madeBytes = 0;
  #bill = newBill();

  begin(account: string | undefined): void {
    this.#bill = getOrCreate(this.byAccount, account, newBill);
    this.#bill.bytes += ROW_BYTES;
  }

  /** Returns the account's total. */
  addTime(ms: number): number {
    this.#bill.handlerMs += ms;
    return this.#bill.handlerMs;
  }

  addBytes(bytes: number): void {
    this.#bill.bytes += bytes;
    this.madeBytes += bytes;
  }

  addChange(change: Change): void {
    const { published } = this.#bill;
    const length = isDraft(change) ? change.fields.length : change.json.length + REVISION_BYTES;
    this.addBytes(length);
    if (isDraft(change)) published.set(change.key, (published.get(change.key) ?? 0) + length);
  }
}
