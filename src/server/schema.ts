import type { Module } from './handlers.ts';

export const coreSchema: Module = {
  name: 'tabpost',
  migrations: [
    `
    -- One row: the tag that every stream of this database has at pts 0.
    CREATE TABLE tabpost_origin (tag TEXT NOT NULL);

    CREATE TABLE tabpost_locks (name TEXT PRIMARY KEY) WITHOUT ROWID;

    -- Keys are random. With a rowid, rows are appended and only the narrow index is written all over.
    CREATE TABLE tabpost_outcomes (
      id TEXT PRIMARY KEY,
      status TEXT NOT NULL,
      generation BIGINT NOT NULL,
      fingerprint TEXT NOT NULL,
      detail TEXT NOT NULL
    );

    CREATE TABLE tabpost_streams (
      stream TEXT PRIMARY KEY,
      pts BIGINT NOT NULL,
      tag TEXT NOT NULL,
      leaves BIGINT NOT NULL
    ) WITHOUT ROWID;

    CREATE TABLE tabpost_log (
      stream TEXT NOT NULL,
      pts BIGINT NOT NULL,
      count BIGINT NOT NULL,
      size BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      previous TEXT NOT NULL,
      tag TEXT NOT NULL,
      owners TEXT NOT NULL,
      updates TEXT NOT NULL,
      PRIMARY KEY (stream, pts)
    );
    CREATE INDEX tabpost_log_age ON tabpost_log (created_at);

    CREATE TABLE tabpost_members (id TEXT PRIMARY KEY, account TEXT NOT NULL, stream TEXT NOT NULL) WITHOUT ROWID;
    CREATE INDEX tabpost_members_account ON tabpost_members (account, stream);
    `,
    `
    -- The channel's pts when the account joined. The log before it is not for this member.
    ALTER TABLE tabpost_members ADD COLUMN since BIGINT NOT NULL DEFAULT 0;

    -- The "count" updates that end at "pts" have the subjects that end at ("name", "serial").
    CREATE TABLE tabpost_subjects (
      stream TEXT NOT NULL,
      name TEXT NOT NULL,
      serial BIGINT NOT NULL,
      count BIGINT NOT NULL,
      pts BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      PRIMARY KEY (stream, name, serial, count)
    ) WITHOUT ROWID;
    CREATE INDEX tabpost_subjects_age ON tabpost_subjects (created_at);

    CREATE TABLE tabpost_disconnects (account TEXT PRIMARY KEY, serial BIGINT NOT NULL, process TEXT NOT NULL);
    CREATE INDEX tabpost_disconnects_serial ON tabpost_disconnects (serial);

    DELETE FROM tabpost_locks;
    `,
  ],
};
