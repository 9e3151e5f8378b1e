/** The rows that a message has only while it is streamed. To change them, hold the chat's lock. */
import type { MessageId } from '../../chat/protocol.ts';
import type { Sql } from '../api.ts';

/** A message whose writer has been silent for this long is broken. */
export const LEASE_MS = 10_000;

const WHERE = 'WHERE chat = ? AND position = ?';

export interface Streaming {
  chat: string;
  position: number;
  id: string;
  asked_by: string;
  /** Of the text so far, with what the body began with. */
  length: number;
  expires_at: number;
}

export async function beginText(
  sql: Sql,
  chat: string,
  { id, position }: { id: MessageId; position: number },
  askedBy: string,
  length: number,
): Promise<void> {
  const row = [chat, position, String(id), askedBy, length, Date.now() + LEASE_MS];
  await sql.run('INSERT INTO tabpost_streaming VALUES (?, ?, ?, ?, ?, ?)', row);
}

export async function findStreaming(
  sql: Sql,
  chat: string,
  position: number,
): Promise<Streaming | undefined> {
  return (await sql.all<Streaming>(`SELECT * FROM tabpost_streaming ${WHERE}`, [chat, position]))[0];
}

/** Stores what `text` has beyond the stored length, so a repeat adds nothing, and renews the lease. */
export async function extendText(
  sql: Sql,
  { chat, position, length }: Streaming,
  text: string,
): Promise<void> {
  if (text.length > length) {
    const row = [chat, position, text.length, JSON.stringify(text.slice(length))];
    await sql.run('INSERT INTO tabpost_streamed_text VALUES (?, ?, ?, ?)', row);
  }
  const renew = `UPDATE tabpost_streaming SET length = ?, expires_at = ? ${WHERE}`;
  await sql.run(renew, [text.length, Date.now() + LEASE_MS, chat, position]);
}

/** The pieces that end after the offset. The first may begin before it. */
export async function readText(sql: Sql, chat: string, position: number, after: number): Promise<string> {
  const select = `SELECT piece FROM tabpost_streamed_text ${WHERE} AND ends_at > ? ORDER BY ends_at`;
  const rows = await sql.all<{ piece: string }>(select, [chat, position, after]);
  return rows.map(({ piece }) => JSON.parse(piece)).join('');
}

export async function dropText(sql: Sql, chat: string, position: number): Promise<void> {
  await sql.run(`DELETE FROM tabpost_streamed_text ${WHERE}`, [chat, position]);
  await sql.run(`DELETE FROM tabpost_streaming ${WHERE}`, [chat, position]);
}
