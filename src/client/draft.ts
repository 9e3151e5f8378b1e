import type { Draft } from '../core/entry.ts';
import { TabpostError } from '../protocol/errors.ts';
import { copyPayload, isName, type JsonObject } from '../protocol/json.ts';
import { MAX_FILES, MAX_NAME_LENGTH } from '../protocol/limits.ts';
import { randomId } from '../protocol/names.ts';

export function checkName(what: string, name: unknown): void {
  if (isName(name)) return;
  throw new TabpostError(
    'invalid-name',
    `The ${what} must be a string of 1 to ${MAX_NAME_LENGTH} characters, with no NUL or broken Unicode.`,
  );
}

/** Refuses here and now whatever the server would refuse, so that a bad send can't block its lane. */
export function makeDraft(
  lane: string,
  given: unknown,
  blobs: Blob[],
  { parent, maxAgeMs }: Pick<Draft, 'parent' | 'maxAgeMs'>,
): Draft {
  checkName('lane', lane);
  if (blobs.length > MAX_FILES || !blobs.every((blob) => blob instanceof Blob)) {
    throw new TabpostError('invalid-files', `files must hold at most ${MAX_FILES} Files or Blobs.`);
  }
  const { payload, size } = copyPayload(given);
  const draft: Draft = { randomId: randomId(), lane, payload, size, shownAt: Date.now() };
  if (blobs.length > 0) {
    draft.files = blobs.map((blob) => ({
      name: (blob as File).name || 'file',
      type: blob.type,
      size: blob.size,
    }));
  }
  if (parent)
    draft.parent = { ...parent, merge: parent.merge && (copyPayload(parent.merge).payload as JsonObject) };
  if (maxAgeMs !== undefined) draft.maxAgeMs = Math.min(maxAgeMs, Number.MAX_SAFE_INTEGER);
  return draft;
}
