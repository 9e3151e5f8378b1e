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
  // Only a rejection is ever replaced, by a later generation.
  onConflict: `ON CONFLICT (id) DO UPDATE SET status = excluded.status, generation = excluded.generation,
    fingerprint = excluded.fingerprint, detail = excluded.detail`,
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

export async function readOutcomes(sql: Sql, ids: Iterable<string>): Promise<Map<string, StoredOutcome>> {
  const list = [...ids];
  if (list.length === 0) return new Map();
  const rows = await sql.all<Omit<StoredOutcome, 'detail'> & { detail: string | null }>(
    `SELECT id, status, generation, fingerprint,
       CASE WHEN octet_length(detail) <= ${MAX_SHORT_DETAIL_BYTES} THEN detail END AS detail
     FROM tabpost_outcomes WHERE id = ANY(?)`,
    [list],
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

export function writeOutcomes(connection: Connection, outcomes: Iterable<StoredOutcome>): Promise<void> {
  const rows = Array.from(outcomes, ({ id, status, generation, fingerprint, detail }) => [
    id,
    status,
    generation,
    fingerprint,
    JSON.stringify(detail),
  ]);
  return connection.insert(OUTCOMES, rows);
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
