import type { Draft, EntryFile } from '../core/entry.ts';
import { findReferences, isProvisional, type Parent } from '../core/parents.ts';
import { TabpostError } from '../protocol/errors.ts';
import { copyPayload, isName, isObject, type JsonObject } from '../protocol/json.ts';
import { MAX_FILE_LABEL_LENGTH, MAX_FILES, MAX_NAME_LENGTH } from '../protocol/limits.ts';
import { randomId } from '../protocol/names.ts';

export function checkName(what: string, name: unknown): asserts name is string {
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
  { parent, maxAgeMs, mergeKey }: Pick<Draft, 'parent' | 'maxAgeMs' | 'mergeKey'>,
): Draft {
  checkName('lane', lane);
  if (blobs.length > MAX_FILES || !blobs.every((blob) => blob instanceof Blob)) {
    throw new TabpostError('invalid-files', `files must hold at most ${MAX_FILES} Files or Blobs.`);
  }
  const { payload, json, size } = copyPayload(given);
  const draft: Draft = { randomId: randomId(), lane, payload, size, shownAt: Date.now() };
  if (blobs.length > 0) draft.files = blobs.map(describeFile);
  if (isProvisional(json)) draft.references = findReferences(payload);
  if (parent && !isObject(payload)) {
    throw new TabpostError(
      'invalid-payload',
      `With \`parent\`, the payload must be an object, to get "${parent.field}".`,
    );
  }
  if (parent) draft.parent = copyParent(parent);
  if (mergeKey) draft.mergeKey = String(mergeKey);
  if (maxAgeMs !== undefined) {
    if (Number.isNaN(Number(maxAgeMs)))
      throw new TabpostError('invalid-option', 'maxAgeMs must be a number.');
    draft.maxAgeMs = Math.min(Math.max(maxAgeMs, 0), Number.MAX_SAFE_INTEGER);
  }
  return draft;
}

function describeFile(blob: Blob): EntryFile {
  const name = String((blob as File).name || 'file');
  const { type, size } = blob;
  if (Math.max(name.length, type.length) > MAX_FILE_LABEL_LENGTH) {
    throw new TabpostError(
      'invalid-files',
      `A file's name and its type must each have at most ${MAX_FILE_LABEL_LENGTH} characters.`,
    );
  }
  return { name, type, size };
}

function copyParent({ randomId, field, bound, merge }: Parent): Parent {
  checkName("parent's randomId", randomId);
  checkName("parent's field", field);
  return {
    randomId,
    field,
    bound: bound ? true : undefined,
    merge: merge && (copyPayload(merge).payload as JsonObject),
  };
}
