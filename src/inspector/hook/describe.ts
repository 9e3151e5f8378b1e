import { parentsOf } from '../../core/parents.ts';
import { isObject, type Json } from '../../protocol/json.ts';
import type { EntryRecord } from './entry-trace.ts';
import type { EntryDetail, EntryRow } from './model.ts';
import { redactFailure, redactJson, redactText } from './redact.ts';

const PREVIEW_LENGTH = 200;

/** These run only while someone is looking. */
export interface InspectorOptions {
  /** The kind of operation. It goes into every export, so keep users' text out. Defaults to `payload.type`. */
  name?(payload: Json): string | undefined;
  /** What the user wrote. Defaults to a string in `body.text`, `body` or `text`. */
  text?(payload: Json): string | undefined;
  /** Returns a copy that may be shown. Fields that are named like credentials are hidden in any case. */
  redactPayload?(payload: Json): Json;
  redactResult?(result: Json): Json;
}

function defaultName(payload: Json): string | undefined {
  return isObject(payload) && typeof payload.type === 'string' ? payload.type : undefined;
}

function defaultText(payload: Json): string | undefined {
  const { body, text } = isObject(payload) ? payload : { body: payload, text: undefined };
  return [isObject(body) ? body.text : body, text].find((value) => typeof value === 'string');
}

/** An app's callback that throws on one odd payload must neither hide the outbox nor leak the payload. */
function guarded<Value>(callback: () => Value): Value | undefined {
  try {
    return callback();
  } catch {
    return undefined;
  }
}

function preview(text: string | undefined): string | undefined {
  // Cut after redacting, or half a credential would no longer look like one.
  return typeof text === 'string' ? redactText(text.slice(0, 4096)).slice(0, PREVIEW_LENGTH) : undefined;
}

export function toRow(
  record: EntryRecord,
  { uploadedAt, flying }: Pick<EntryRow, 'uploadedAt' | 'flying'>,
  options: InspectorOptions,
): EntryRow {
  const { name = defaultName, text = defaultText } = options;
  const { entry } = record;
  return {
    randomId: entry.randomId,
    lane: entry.lane,
    name: preview(guarded(() => name(entry.payload))) ?? 'operation',
    text: preview(guarded(() => text(entry.payload))),
    state: record.ending ?? entry.state,
    order: entry.order,
    tab: entry.tab,
    restored: entry.restored,
    size: entry.size,
    files: entry.files?.map(({ name, type, size, loaded = 0, media }) => {
      const done = media !== undefined;
      return { name, type, size, loaded: done ? size : loaded, done };
    }),
    parent: parentsOf(entry)[0],
    flying,
    cancelling: entry.cancelling,
    notBefore: entry.notBefore,
    error: redactFailure(entry.error),
    uploadError: redactFailure(entry.uploadError),
    attempts: entry.attempts,
    history: record.history.map((attempt, index, all) => ({
      ...attempt,
      n: entry.attempts - all.length + index + 1,
      error: redactFailure(attempt.error),
    })),
    confirmedBy: record.confirmedBy,
    repeat: record.repeat,
    shownAt: entry.shownAt,
    savedAt: record.savedAt,
    uploadedAt: uploadedAt && Math.min(uploadedAt, record.sentAt ?? Infinity),
    sentAt: record.sentAt,
    settledAt: record.settledAt,
    left: record.left,
  };
}

export function toDetail({ entry }: EntryRecord, options: InspectorOptions): EntryDetail {
  const { text = defaultText, redactPayload, redactResult } = options;
  const show = (value: Json, redact = (same: Json) => same) =>
    redactJson(guarded(() => redact(value)) ?? null);
  return {
    randomId: entry.randomId,
    payload: show(entry.payload, redactPayload),
    result: entry.result === undefined ? undefined : show(entry.result, redactResult),
    // Left as it is: "Copy text" must give back exactly what was typed.
    text: guarded(() => text(entry.payload)),
  };
}
