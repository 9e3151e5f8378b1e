/** How one send comes to hold the id that the server gives to another. */
import { TabpostError } from '../protocol/errors.ts';
import { isObject, type Json, type JsonObject } from '../protocol/json.ts';

export type Path = (string | number)[];

/** Makes an entry wait for another's real id. */
export interface Parent {
  randomId: string;
  /** The payload field that gets the `id` of the parent's result. */
  field: string;
  /** The entry means nothing without its parent, and is cancelled with it. */
  bound?: boolean;
  /** If the parent was never attempted, these fields go into its payload and the entry is not needed. */
  merge?: JsonObject;
}

/** A place in the payload that holds another entry's provisional id. The entry never leaves without the real one. */
export interface Reference {
  randomId: string;
  path: Path;
}

export interface Dependent {
  payload: Json;
  parent?: Parent;
  references?: Reference[];
}

/** Unicode sets this character aside for a program's own use, so no one's text is taken for a provisional id. */
const PROVISIONAL = '\ufdd0';
const HOLDS_PROVISIONAL = /\ufdd0[0-9a-f]{16}/;

/** The real id that a result names, or else the provisional one. */
export function idFor(randomId: string, result?: Json): string | number {
  const id = idOf(result);
  return typeof id === 'string' || typeof id === 'number' ? id : PROVISIONAL + randomId;
}

export const isProvisional = (id: string): boolean => HOLDS_PROVISIONAL.test(id);

/** Finds the provisional ids in a payload. One that could not be replaced later is refused. */
export function findReferences(
  value: Json | undefined,
  path: Path = [],
  found: Reference[] = [],
): Reference[] {
  if (typeof value === 'string') {
    const [id] = HOLDS_PROVISIONAL.exec(value) ?? [];
    if (id === value) found.push({ randomId: value.slice(1), path: [...path] });
    else if (id) throw misplaced(path);
  } else if (typeof value === 'object' && value !== null) {
    for (const [key, child] of Object.entries(value)) {
      if (HOLDS_PROVISIONAL.test(key)) throw misplaced(path);
      path.push(key);
      findReferences(child, path, found);
      path.pop();
    }
  }
  return found;
}

function misplaced(path: Path): TabpostError {
  const place = ['payload', ...path].join('.');
  return new TabpostError('invalid-payload', `${place} has a provisional id that is not a whole value.`);
}

export function waitsForParent({ parent, references }: Dependent): boolean {
  return parent !== undefined || references !== undefined;
}

/** The randomIds that it waits for. */
export function parentsOf({ parent, references }: Dependent): string[] {
  const randomIds = references?.map(({ randomId }) => randomId) ?? [];
  return parent ? [parent.randomId, ...randomIds] : randomIds;
}

/** A result names what it made in its `id`, or is that id itself. */
export function idOf(result: Json | undefined): Json | undefined {
  return (isObject(result) ? result.id : result) ?? undefined;
}

/** The fields that change once the parent `randomId` has its id. */
export function withParentId(dependent: Dependent, randomId: string, id: Json): Dependent {
  let { payload, parent } = dependent;
  if (parent?.randomId === randomId) {
    payload = replace(payload, [parent.field], id);
    parent = undefined;
  }
  const left: Reference[] = [];
  for (const reference of dependent.references ?? []) {
    if (reference.randomId === randomId) payload = replace(payload, reference.path, id);
    else left.push(reference);
  }
  return { payload, parent, references: left.length > 0 ? left : undefined };
}

function replace(value: Json | undefined, [key, ...rest]: Path, id: Json): Json {
  if (key === undefined) return id;
  if (Array.isArray(value)) return value.with(key as number, replace(value[key as number], rest, id));
  const object = value as JsonObject;
  return { ...object, [key]: replace(object[key], rest, id) };
}
