/**
 * The table of uploads. An upload belongs to its account, and is kept only while something claims it:
 *
 *                                claim
 *     uploading --> finished <-----------> claimed (readable by whoever `canRead` allows)
 *         \            \      last release
 *          \____________\______-> expired (removed; a send that names it gets `media-expired`)
 *
 * "Finished" is recorded only once the store holds the bytes for good, so a claim needs no word from the store.
 */
import type { Json } from '../../protocol/json.ts';
import type { SentFile } from '../../protocol/wire.ts';
import type { Sql } from '../sql/database.ts';
import type { FileOptions } from './types.ts';

/** Each file counts for at least this, which bounds how many there are. */
const MIN_COUNTED_BYTES = 256 * 1024;
const COUNTED = `CASE WHEN size > ${MIN_COUNTED_BYTES} THEN size ELSE ${MIN_COUNTED_BYTES} END`;
/** An account with less than this waiting may upload however much others have. */
const ALWAYS_ALLOWED_BYTES = 64 * 1024 * 1024;
const EXPIRED_AT_ONCE = 500;

export const MIGRATIONS = [
  // `expires_at` is NULL while the upload is claimed, and 0 while it is being removed.
  `CREATE TABLE tabpost_uploads (id TEXT PRIMARY KEY, account TEXT NOT NULL, expires_at BIGINT);
   CREATE INDEX tabpost_uploads_expiry ON tabpost_uploads (expires_at);`,
  // `size` is NULL for an upload from before this step.
  `ALTER TABLE tabpost_uploads ADD COLUMN size BIGINT;
   ALTER TABLE tabpost_uploads ADD COLUMN is_finished BIGINT NOT NULL DEFAULT 0;
   ALTER TABLE tabpost_uploads ADD COLUMN claims BIGINT NOT NULL DEFAULT 0;
   UPDATE tabpost_uploads SET is_finished = 1, claims = 1 WHERE expires_at IS NULL;
   CREATE INDEX tabpost_uploads_account ON tabpost_uploads (account, expires_at, size);`,
];

export function isMediaId(media: unknown): media is string {
  return typeof media === 'string' && /^[0-9a-f]{32}$/.test(media);
}

export class Ledger {
  readonly #options: Required<FileOptions>;

  constructor(options: Required<FileOptions>) {
    this.#options = options;
  }

  /** Records a new upload, or says whose space is used up. */
  async create(
    sql: Sql,
    account: string,
    id: string,
    size: number,
  ): Promise<'account' | 'server' | undefined> {
    const { maxAccountBytes, maxUnclaimedBytes } = this.#options;
    const totalWith = async (where: string, params: string[] = []) => {
      const select = `SELECT CAST(COALESCE(SUM(${COUNTED}), 0) AS BIGINT) AS bytes FROM tabpost_uploads WHERE ${where}`;
      return size + ((await sql.all<{ bytes: number }>(select, params))[0]?.bytes ?? 0);
    };
    if ((await totalWith('account = ?', [account])) > maxAccountBytes) return 'account';
    const isHeavy = (await totalWith('account = ? AND expires_at >= 0', [account])) > ALWAYS_ALLOWED_BYTES;
    if (isHeavy && (await totalWith('expires_at >= 0')) > maxUnclaimedBytes) return 'server';
    const insert = 'INSERT INTO tabpost_uploads (id, account, size, expires_at) VALUES (?, ?, ?, ?)';
    await sql.run(insert, [id, account, size, this.#expiry()]);
    return undefined;
  }

  /** Starts the expiry of the account's own unclaimed upload again. Nothing, if there is no such upload. */
  async renew(sql: Sql, account: string, id: string): Promise<{ isFinished: boolean } | undefined> {
    const [row] = await sql.all<{ is_finished: number }>(
      'UPDATE tabpost_uploads SET expires_at = ? WHERE id = ? AND account = ? AND expires_at > ? RETURNING is_finished',
      [this.#expiry(), id, account, Date.now()],
    );
    return row && { isFinished: row.is_finished === 1 };
  }

  async finish(sql: Sql, id: string, size: number): Promise<void> {
    await sql.run('UPDATE tabpost_uploads SET is_finished = 1, size = ? WHERE id = ?', [size, id]);
  }

  async claim(sql: Sql, account: string, { media, size }: SentFile): Promise<boolean> {
    if (!isMediaId(media)) return false;
    const claimed = await sql.run(
      `UPDATE tabpost_uploads SET expires_at = NULL, claims = claims + 1
       WHERE id = ? AND account = ? AND is_finished = 1 AND (size IS NULL OR size = ?)
         AND (expires_at IS NULL OR expires_at > ?)`,
      [media, account, size, Date.now()],
    );
    return claimed > 0;
  }

  async release(sql: Sql, media: Json): Promise<void> {
    if (!isMediaId(media)) return;
    await sql.run(
      `UPDATE tabpost_uploads SET claims = claims - 1, expires_at = CASE WHEN claims = 1 THEN CAST(? AS BIGINT) END
       WHERE id = ? AND claims > 0`,
      [this.#expiry(), media],
    );
  }

  /** Marks some expired uploads whose ids follow `after`, so that no send can claim bytes that are about to go. */
  async takeExpired(sql: Sql, after: string): Promise<string[]> {
    const now = Date.now();
    const rows = await sql.all<{ id: string }>(
      `UPDATE tabpost_uploads SET expires_at = 0 WHERE expires_at <= ? AND id IN
       (SELECT id FROM tabpost_uploads WHERE expires_at <= ? AND id > ? ORDER BY id LIMIT ${EXPIRED_AT_ONCE}) RETURNING id`,
      [now, now, after],
    );
    return rows.map(({ id }) => id).sort();
  }

  async forget(sql: Sql, id: string): Promise<void> {
    await sql.run('DELETE FROM tabpost_uploads WHERE id = ?', [id]);
  }

  #expiry(): number {
    return Math.min(Date.now() + this.#options.expiresAfterMs, Number.MAX_SAFE_INTEGER);
  }
}
