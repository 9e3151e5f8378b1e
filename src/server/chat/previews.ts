import { MAX_PREVIEW_LENGTH, toPreview } from '../../chat/content.ts';
import type { Preview } from '../../chat/protocol.ts';
import { type Sql, selectForPairs } from '../api.ts';

/** A stored message up to this long may still have a body that fits a preview, beside its files. */
const MAX_READ_LENGTH = 2 * MAX_PREVIEW_LENGTH;
/** A message's JSON begins with its id. */
const ID_LENGTH = 64;

interface PreviewRow {
  chat: string;
  position: number;
  author: string;
  sent_at: number;
  size: number;
  json: string;
}

/** Of the messages at these places that are not deleted, by position. A large message is not read whole. */
export async function readPreviews(
  sql: Sql,
  places: [chat: string, position: number][],
): Promise<{ chat: string; preview: Preview; length: number }[]> {
  const rows = await selectForPairs<PreviewRow>(
    sql,
    `SELECT chat, position, author, sent_at, size,
       CASE WHEN size <= ${MAX_READ_LENGTH} THEN message ELSE substr(message, 1, ${ID_LENGTH}) END AS json
     FROM wanted CROSS JOIN tabpost_messages
     WHERE chat = wanted.a AND position = CAST(wanted.b AS BIGINT) AND size > 0`,
    places.map(([chat, position]) => [chat, String(position)]),
  );
  return rows
    .sort((one, other) => one.position - other.position)
    .map((row) => ({ chat: row.chat, preview: previewOf(row), length: row.json.length }));
}

function previewOf({ position, author, sent_at, size, json }: PreviewRow): Preview {
  if (size <= MAX_READ_LENGTH) return toPreview(JSON.parse(json));
  const { id } = JSON.parse(`${json.slice(0, json.indexOf(','))}}`);
  return { id, position, from: author, sentAt: sent_at };
}
