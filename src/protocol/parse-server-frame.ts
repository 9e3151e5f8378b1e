import { TabpostError } from './errors.ts';
import { isCount, isObject } from './json.ts';
import { type Difference, isHeads, type ServerFrame } from './wire.ts';

type Check = (value: unknown) => boolean;

const isText: Check = (value) => typeof value === 'string';
const isDefined: Check = (value) => value !== undefined;
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);

function shape(fields: Record<string, Check>): Check {
  const checks = Object.entries(fields);
  return (value) => isObject(value) && checks.every(([name, check]) => check(value[name]));
}

/** An object whose `field` picks its shape. */
function oneOf(field: string, shapes: Record<string, Record<string, Check>>): Check {
  const checks = new Map<unknown, Check>(
    Object.entries(shapes).map(([kind, fields]) => [kind, shape(fields)]),
  );
  return (value) => isObject(value) && checks.get(value[field])?.(value) === true;
}

const error = shape({ code: isText, message: isText });
const waitMs = optional((value) => typeof value === 'number' && value >= 0);
const maybeText: Check = (value) => value === undefined || typeof value === 'string';
/** Spelled out, because a catch-up checks thousands and `shape` is several times slower. */
const updates = listOf(
  (update) =>
    isObject(update) &&
    isText(update.stream) &&
    isCount(update.pts) &&
    (update.count === undefined || (isCount(update.count) && update.count > 0)) &&
    update.data !== undefined &&
    maybeText(update.tag) &&
    maybeText(update.randomId) &&
    maybeText(update.join) &&
    maybeText(update.leave),
);
const outcome = oneOf('status', {
  sent: { randomId: isText, at: optional(shape({ stream: isText, pts: isCount })) },
  rejected: { randomId: isText, error },
  retry: { randomId: isText, error, waitMs },
  cancelled: { randomId: isText },
});

const isDifference = oneOf('type', {
  empty: {},
  difference: { updates },
  slice: { updates, head: isCount },
  tooLong: {
    cursor: shape({ pts: isCount, tag: isText }),
    snapshot: Array.isArray,
    confirmed: optional(listOf(shape({ randomId: isText }))),
    channels: optional(listOf(isText)),
  },
  gone: {},
});

const isServerFrame = oneOf('t', {
  admitted: {},
  welcome: { behind: isHeads, tags: optional(isObject) },
  differences: { id: isCount, found: listOf(shape({ stream: isText, value: isDifference })) },
  ack: { parts: isCount },
  results: { results: listOf(outcome) },
  updates: { updates },
  answer: { id: isCount, at: optional(isHeads), error: optional(error) },
  signal: { data: isDefined },
  pong: { id: isCount, heads: isHeads },
  alive: {},
  error: { error, waitMs },
});

/** Returns nothing for a garbled or unknown frame: the heartbeat recovers whatever it was meant to carry. */
export function parseServerFrame(text: string): ServerFrame | undefined {
  try {
    const frame: unknown = JSON.parse(text);
    return isServerFrame(frame) ? (frame as ServerFrame) : undefined;
  } catch {
    return undefined;
  }
}

export function parseDifference(value: unknown): Difference {
  if (isDifference(value)) return value as Difference;
  throw new TabpostError('invalid-frame', 'The server sent a malformed difference.');
}
