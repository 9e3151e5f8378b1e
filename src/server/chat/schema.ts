import type { Table } from '../api.ts';

export const FIRST_TABLES = `
  CREATE TABLE tabpost_chats (id TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID;

  CREATE TABLE tabpost_chat_members (
    chat TEXT NOT NULL,
    account TEXT NOT NULL,
    read_position BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (chat, account)
  ) WITHOUT ROWID;
  CREATE INDEX tabpost_chat_members_account ON tabpost_chat_members (account);

  -- "message" is a StoredMessage as JSON. Deleting sets it to NULL and keeps the row, so no position is used twice.
  CREATE TABLE tabpost_messages (
    chat TEXT NOT NULL,
    position BIGINT NOT NULL,
    author TEXT NOT NULL,
    random_id TEXT NOT NULL,
    sent_at BIGINT NOT NULL,
    size BIGINT NOT NULL,
    message TEXT,
    PRIMARY KEY (chat, position)
  );

  CREATE TABLE tabpost_chat_media (
    media TEXT NOT NULL,
    chat TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (media, chat, position)
  ) WITHOUT ROWID;
  `;

export const SECOND_TABLES = `
  -- "reactions" is a list of Reaction as JSON. "id" is the message's.
  CREATE TABLE tabpost_reactions (
    chat TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    size BIGINT NOT NULL,
    reactions TEXT NOT NULL,
    PRIMARY KEY (chat, position)
  );

  DROP INDEX tabpost_chat_members_account;
  CREATE INDEX tabpost_chat_members_account ON tabpost_chat_members (account, chat);
  `;

export const STREAMING_TABLES = `
  -- A message that is being streamed. Its writer renews "expires_at". "asked_by" is an account, or empty.
  CREATE TABLE tabpost_streaming (
    chat TEXT NOT NULL,
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    asked_by TEXT NOT NULL,
    length BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (chat, position)
  ) WITHOUT ROWID;
  CREATE INDEX tabpost_streaming_asked_by ON tabpost_streaming (asked_by);

  -- Its text so far, as JSON strings. Each ends at the offset "ends_at".
  CREATE TABLE tabpost_streamed_text (
    chat TEXT NOT NULL,
    position BIGINT NOT NULL,
    ends_at BIGINT NOT NULL,
    piece TEXT NOT NULL,
    PRIMARY KEY (chat, position, ends_at)
  );
  `;

export const MESSAGES: Table = {
  name: 'tabpost_messages',
  columns: {
    chat: 'text',
    position: 'bigint',
    author: 'text',
    random_id: 'text',
    sent_at: 'bigint',
    size: 'bigint',
    message: 'text',
  },
};

export const MEDIA: Table = {
  name: 'tabpost_chat_media',
  columns: { media: 'text', chat: 'text', position: 'bigint' },
  onConflict: 'ON CONFLICT DO NOTHING',
};
