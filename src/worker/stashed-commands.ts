/** A stash comes from localStorage, where anything may have written it. One that got past would fail every owner. */
import type { Doubt, Unanswered } from '../core/doubt.ts';
import type { Draft, EntryFile } from '../core/entry.ts';
import type { LocalValue } from '../core/local-value.ts';
import type { Parent, Reference } from '../core/parents.ts';
import type { Failure } from '../protocol/errors.ts';
import { copyPayload, isCount, isName, isObject } from '../protocol/json.ts';
import { MAX_FILES } from '../protocol/limits.ts';
import type { Command } from './api.ts';

type Check = (value: unknown) => boolean;

const isString: Check = (value) => typeof value === 'string';
const isBoolean: Check = (value) => typeof value === 'boolean';
const optional = (check: Check) => (value: unknown) => value === undefined || check(value);
const oneOf = (allowed: string[]) => (value: unknown) => allowed.includes(value as string);
const listOf =
  (check: Check, maxLength = Infinity) =>
  (value: unknown) =>
    Array.isArray(value) && value.length <= maxLength && value.every(check);

/** An object with these fields and no others. `Shape` makes the compiler ask for a check of each new field. */
function shaped<Shape>(checks: Record<keyof Shape, Check>): Check {
  return (value) =>
    isObject(value) &&
    Object.keys(value).every((key) => Object.hasOwn(checks, key)) &&
    Object.entries<Check>(checks).every(([key, check]) => check(value[key]));
}

function isPayload(value: unknown): boolean {
  try {
    copyPayload(value);
    return true;
  } catch {
    return false;
  }
}

const isFile = shaped<EntryFile>({
  name: isString,
  type: isString,
  size: isCount,
  loaded: optional(Number.isFinite),
  resume: optional(isPayload),
  media: optional(isPayload),
});

const isParent = shaped<Parent>({
  randomId: isName,
  field: isString,
  bound: optional(isBoolean),
  merge: optional((merge) => isObject(merge) && isPayload(merge)),
});

const isReference = shaped<Reference>({
  randomId: isName,
  path: listOf((key) => isString(key) || isCount(key)),
});

const isUnanswered = shaped<Unanswered>({ at: Number.isFinite, scope: optional(isString) });

const isLocalValue = shaped<Omit<LocalValue, 'blob'>>({
  key: isString,
  at: Number.isFinite,
  value: optional(isPayload),
});

const isDraft = shaped<Draft>({
  randomId: isName,
  lane: isName,
  payload: isPayload,
  size: isCount,
  shownAt: Number.isFinite,
  files: optional(listOf(isFile, MAX_FILES)),
  parent: optional(isParent),
  references: optional(listOf(isReference)),
  maxAgeMs: optional(Number.isFinite),
  mergeKey: optional(isString),
  clears: optional(listOf(isLocalValue)),
  frozen: optional(isBoolean),
  doubt: optional(shaped<Doubt>({ open: optional(isUnanswered), accepted: optional(isUnanswered) })),
});

const COMMANDS = [
  shaped<Omit<Command & { t: 'send' }, 'blobs' | 'staged'>>({
    t: oneOf(['send']),
    n: isCount,
    draft: isDraft,
    error: optional(shaped<Failure>({ code: isString, message: isString })),
    isRetry: optional(isBoolean),
  }),
  shaped<Omit<Command & { t: 'set' }, 'staged'>>({ t: oneOf(['set']), n: isCount, local: isLocalValue }),
  shaped<Command & { t: 'retry' }>({
    t: oneOf(['retry', 'cancel', 'discard']),
    n: isCount,
    randomId: isString,
  }),
  shaped<Command & { t: 'confirm' }>({
    t: oneOf(['confirm']),
    n: isCount,
    randomId: isString,
    result: () => true,
  }),
];

export const areCommands = listOf((command) => COMMANDS.some((isCommand) => isCommand(command)));
