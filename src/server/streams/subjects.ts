/**
 * Finds the latest update that was published with a subject. Updates that follow each other, and whose subjects count
 * up under one name, share a row.
 */
import { TabpostError } from '../../protocol/errors.ts';
import { isCount } from '../../protocol/json.ts';
import { MAX_NAME_LENGTH } from '../../protocol/limits.ts';
import type { Subject } from '../handlers.ts';
import type { Connection, Table, TableRow } from '../sql/database.ts';

/** Room for a name and an id. With its stream's key, that still fits PostgreSQL's index. */
const MAX_LENGTH = 2 * MAX_NAME_LENGTH;
/** It bounds the rows that a search reads. */
const MAX_RUN = 50;

const SUBJECTS: Table = {
  name: 'tabpost_subjects',
  columns: {
    stream: 'text',
    name: 'text',
    serial: 'bigint',
    count: 'bigint',
    pts: 'bigint',
    created_at: 'bigint',
  },
  onConflict:
    'ON CONFLICT (stream, name, serial, count) DO UPDATE SET pts = excluded.pts, created_at = excluded.created_at',
};

export type NumberedSubject = Exclude<Subject, string>;

/** `serial` and `pts` are those of its last update. */
interface Run {
  key: string;
  name: string;
  serial: number;
  count: number;
  pts: number;
}

export function checkSubject(subject: Subject): NumberedSubject {
  const [name, serial] = Array.isArray(subject) ? subject : [subject, 0];
  if (typeof name === 'string' && name.length <= MAX_LENGTH && !name.includes('\0') && isCount(serial))
    return [name, serial];
  throw new TabpostError(
    'invalid-name',
    `A subject must be text of at most ${MAX_LENGTH} characters, or such text and a whole number.`,
  );
}

export class Subjects {
  readonly #connection: Connection;
  readonly #createdAt: number;
  /** Those that are not written yet, and each stream's latest among them. */
  readonly #runs: Run[] = [];
  readonly #latest = new Map<string, Run>();

  constructor(connection: Connection, createdAt: number) {
    this.#connection = connection;
    this.#createdAt = createdAt;
  }

  add(key: string, [name, serial]: NumberedSubject, pts: number): void {
    const run = this.#latest.get(key);
    if (run?.name === name && run.serial === serial - 1 && run.pts === pts - 1 && run.count < MAX_RUN) {
      run.serial = serial;
      run.pts = pts;
      run.count += 1;
    } else {
      const next = { key, name, serial, count: 1, pts };
      this.#runs.push(next);
      this.#latest.set(key, next);
    }
  }

  /** The pts of the latest update so far with this subject. */
  async find(key: string, [name, serial]: NumberedSubject): Promise<number | undefined> {
    await this.write();
    const [row] = await this.#connection.all<{ pts: number | null }>(
      `SELECT MAX(pts - serial + ?) AS pts FROM tabpost_subjects
       WHERE stream = ? AND name = ? AND serial >= ? AND serial < ? AND serial - count < ?`,
      [serial, key, name, serial, serial + MAX_RUN, serial],
    );
    return row?.pts ?? undefined;
  }

  write(): Promise<void> {
    // PostgreSQL refuses to set one row twice in a statement.
    const rows = new Map<string, TableRow>();
    for (const { key, name, serial, count, pts } of this.#runs.splice(0))
      rows.set(`${key}\0${name}\0${serial} ${count}`, [key, name, serial, count, pts, this.#createdAt]);
    this.#latest.clear();
    return this.#connection.insertSoon(SUBJECTS, [...rows.values()]);
  }
}
