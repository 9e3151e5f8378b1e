/** What the server remembers of each key. It is kept for good, as the effects are. */
import { hash } from 'node:crypto';
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/wire.ts';
import type { Connection, Sql, Table } from '../sql/database.ts';

/** A batch reads longer details one at a time, so that small repeats cannot make it load a great deal at once. */
const MAX_SHORT_DETAIL_BYTES = 4096;

const OUTCOMES: Table = {
  name: 'tabpost_outcomes',
  columns: { id: 'text', status: 'text', generation: 'bigint', fingerprint: 'text', detail: 'text' },
};

export interface StoredOutcome {
  id: string;
  status: 'sent' | 'rejected' | 'cancelled';
  generation: number;
  fingerprint: string;
  detail: { result?: Json; at?: { stream: string; pts: number }; error?: Failure };
  /** The detail is long, and is not loaded until `readDetail`. */
  isPartial?: boolean;
}

/** 96 bits tell one account's two payloads under one key apart. */
export function fingerprintOf(content: string | Uint8Array): string {
  return hash('sha256', content, 'base64url').slice(0, 16);
}

export async function readOutcomes(sql: Sql, ids: string[]): Promise<Map<string, StoredOutcome>> {
  if (ids.length === 0) return new Map();
  const rows = await sql.all<Omit<StoredOutcome, 'detail'> & { detail: string | null }>(
    `SELECT id, status, generation, fingerprint,
       CASE WHEN octet_length(detail) <= ${MAX_SHORT_DETAIL_BYTES} THEN detail END AS detail
     FROM tabpost_outcomes WHERE id = ANY(?)`,
    [ids],
  );
  return new Map(
    rows.map((row) => [
      row.id,
      { ...row, detail: JSON.parse(row.detail ?? '{}'), isPartial: row.detail === null },
    ]),
  );
}

/** Completes a partial outcome, and returns how much that took. */
export async function readDetail(sql: Sql, stored: StoredOutcome): Promise<number> {
  if (!stored.isPartial) return 0;
  const [row] = await sql.all<{ detail: string }>('SELECT detail FROM tabpost_outcomes WHERE id = ?', [
    stored.id,
  ]);
  stored.detail = JSON.parse(row?.detail ?? '{}');
  return row?.detail.length ?? 0;
}

/** `replaced` are the ids that have a row already. Only a rejection is ever replaced, by a later generation. */
export async function writeOutcomes(
  connection: Connection,
  outcomes: Iterable<StoredOutcome>,
  replaced: string[],
): Promise<void> {
  if (replaced.length > 0) await connection.run('DELETE FROM tabpost_outcomes WHERE id = ANY(?)', [replaced]);
  const rows = Array.from(outcomes, ({ id, status, generation, fingerprint, detail }) => [
    id,
    status,
    generation,
    fingerprint,
    JSON.stringify(detail),
  ]);
  await connection.insertSoon(OUTCOMES, rows);
}

/** Whether a stored outcome answers a send of this generation. The user's retry outlives an earlier rejection. */
export function answers(stored: StoredOutcome | undefined, generation = 0): stored is StoredOutcome {
  return stored !== undefined && (stored.status !== 'rejected' || stored.generation >= generation);
}

export function toOutcome(randomId: string, { status, detail }: StoredOutcome, isRepeat: boolean): Outcome {
  const outcome = { randomId, status, ...detail } as Outcome;
  if (outcome.status === 'rejected') outcome.conclusive = true;
  if (isRepeat && (outcome.status === 'sent' || outcome.status === 'rejected')) outcome.repeat = true;
  return outcome;
}
