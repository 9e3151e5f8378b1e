import type { Failure } from '../protocol/errors.ts';
import { explain } from './explain.ts';
import type { EntryDetail, EntryRow } from './hook/model.ts';
import { redactText } from './hook/redact.ts';
import type { Snapshot, Source } from './hook/source.ts';

const DETAILS_PER_REQUEST = 200;

/** A server's message can quote what the user wrote. */
function codeOnly(error: Failure | undefined): Failure | undefined {
  return error && { code: error.code, message: '' };
}

function withoutText(snapshot: Snapshot): Snapshot {
  return {
    ...snapshot,
    views: snapshot.views.map((row) => ({ ...row, error: codeOnly(row.error) })),
    entries: snapshot.entries.map(
      (row): EntryRow => ({
        ...row,
        text: undefined,
        files: row.files?.map((file) => ({ ...file, name: '' })),
        error: codeOnly(row.error),
        uploadError: codeOnly(row.uploadError),
        history: row.history.map((attempt) => ({ ...attempt, error: codeOnly(attempt.error) })),
      }),
    ),
  };
}

/** The state as JSON for a bug report. It has users' text only if asked to, less what looks like a credential. */
export async function exportReport(source: Source, { includeText = false } = {}): Promise<object> {
  const live = source.state.snapshot;
  if (!live) throw new Error('There is nothing to export until the worker has answered.');
  const snapshot = includeText ? live : withoutText(live);
  const details = new Map<string, EntryDetail>();
  const randomIds = includeText ? snapshot.entries.map((row) => row.randomId) : [];
  for (let start = 0; start < randomIds.length; start += DETAILS_PER_REQUEST) {
    const batch = await source.details(randomIds.slice(start, start + DETAILS_PER_REQUEST));
    for (const detail of batch) details.set(detail.randomId, detail);
  }
  return {
    format: 'tabpost-report/1',
    exportedAt: new Date().toISOString(),
    userAgent: navigator.userAgent,
    includesText: includeText,
    ...snapshot,
    entries: snapshot.entries.map((row) => {
      const { payload, result, text = row.text } = details.get(row.randomId) ?? {};
      return {
        ...row,
        reason: explain(row, snapshot).reason,
        text: text && redactText(text),
        payload,
        result,
      };
    }),
  };
}
