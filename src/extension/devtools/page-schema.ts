/** The inspected page can put anything behind the hook's name, so all that it says is checked here. */
import { z } from 'zod';
import { type EntryDetail, type Frame, MAX_EVENTS } from '../../inspector/hook/model.ts';
import type { HookReply } from '../../inspector/hook/page-hook.ts';
import type { Json } from '../../protocol/json.ts';
import { MAX_FILES } from '../../protocol/limits.ts';

// An extension page may not compile code.
z.config({ jitless: true });

const MAX_TEXT_LENGTH = 2000;

const text = z.string().transform((value) => value.slice(0, MAX_TEXT_LENGTH));
const number = z.number();
const maybeNumber = number.optional();
const flag = z.boolean().optional();
const failure = z.object({ code: text, message: text }).optional();
/** It came out of `JSON.parse`. */
const json = z.custom<Json>();
const reason = z.enum(['connect', 'new', 'gap', 'heartbeat', 'reply', 'slice', 'retry', 'manual']);

const attempt = z.object({
  n: number,
  at: number,
  endedAt: maybeNumber,
  outcome: z.enum(['sent', 'rejected', 'retry', 'unknown', 'cancelled', 'lost']).optional(),
  error: failure,
  waitMs: maybeNumber,
});

const entry = z.object({
  randomId: text,
  lane: text,
  name: text,
  text: text.optional(),
  state: z.enum(['queued', 'sent', 'failed', 'unknown', 'cancelled', 'merged']),
  order: number,
  tab: text,
  restored: flag,
  size: number,
  files: z
    .array(z.object({ name: text, type: text, size: number, loaded: number, done: z.boolean() }))
    .max(MAX_FILES)
    .optional(),
  parent: text.optional(),
  flying: flag,
  cancelling: flag,
  notBefore: maybeNumber,
  error: failure,
  uploadError: failure,
  attempts: number,
  history: z.array(attempt).max(100),
  confirmedBy: z.enum(['reply', 'update', 'difference', 'acknowledge']).optional(),
  repeat: flag,
  shownAt: number,
  savedAt: number,
  uploadedAt: maybeNumber,
  sentAt: maybeNumber,
  settledAt: maybeNumber,
  left: maybeNumber,
});

const lane = z.object({
  lane: text,
  randomId: text,
  reason: z.enum(['doubt', 'upload', 'parent', 'asked', 'backoff', 'check', 'replies']),
  until: maybeNumber,
});

const view = z.object({
  view: text,
  key: text,
  status: z.enum(['loading', 'ready', 'forbidden']),
  stale: z.boolean(),
  loading: z.boolean(),
  tabs: number,
  bytes: maybeNumber,
  entries: number,
  error: failure,
});

const stream = z.object({
  stream: text,
  pts: maybeNumber,
  serverPts: number,
  held: number,
  gap: z.object({ from: number, to: number }).optional(),
  fetching: z.boolean(),
  fetchAt: maybeNumber,
  reason,
  failures: number,
});

const logged = z.object({ id: number, at: number, endedAt: maybeNumber });
const event = z.discriminatedUnion('kind', [
  logged.extend({
    kind: z.literal('gap'),
    stream: text,
    from: number,
    to: number,
    result: z.enum(['reordered', 'difference']).optional(),
  }),
  logged.extend({
    kind: z.literal('difference'),
    stream: text,
    reason,
    from: maybeNumber,
    result: z.enum(['empty', 'difference', 'slice', 'tooLong', 'gone', 'failed']).optional(),
    to: maybeNumber,
    updates: maybeNumber,
    error: failure,
  }),
  logged.extend({ kind: z.literal(['repeat', 'lost-reply']), randomId: text, lane: text }),
  logged.extend({ kind: z.literal('dropped-update'), stream: text, pts: number }),
  logged.extend({ kind: z.literal('connected') }),
  logged.extend({ kind: z.literal('disconnected'), error: failure, times: number }),
]);

const faults = z.object({
  offline: z.boolean(),
  latencyMs: number,
  lostReplies: number,
  droppedUpdates: number,
  loseNextReply: z.boolean(),
  dropNextUpdate: z.boolean(),
  autoRetry: z.boolean(),
  paused: z.boolean(),
});

export const frameSchema: z.ZodType<Frame> = z.object({
  now: number,
  version: number,
  left: number,
  fresh: z.boolean(),
  more: z.boolean(),
  forgotten: number,
  entries: z.array(entry),
  events: z.array(event).max(MAX_EVENTS),
  streams: z.array(stream).optional(),
  views: z.array(view),
  lanes: z.array(lane),
  owner: z.object({
    id: text,
    account: text,
    build: text,
    shared: z.boolean(),
    epoch: number,
    startedAt: number,
    pipelined: z.boolean(),
    cancels: z.boolean(),
  }),
  connection: z.object({
    state: z.enum(['connecting', 'online', 'offline', 'unauthorized', 'closed']),
    error: failure,
    trouble: failure,
    since: number,
    failures: number,
    reconnectAt: maybeNumber,
    roundTripsMs: z.array(number).max(100),
  }),
  tabs: z.array(text),
  viewerTab: text,
  storage: z.object({ outboxBytes: number, usage: maybeNumber, quota: maybeNumber }),
  faults,
  holds: z.array(z.object({ stream: text, randomId: text })).default([]),
  leased: faults.partial().optional(),
});

export const detailsSchema: z.ZodType<EntryDetail[]> = z.array(
  z.object({ randomId: text, payload: json, result: json.optional(), text: z.string().optional() }),
);

export const replySchema: z.ZodType<HookReply> = z.object({
  version: number,
  page: text,
  accounts: z.array(text).max(100),
  answers: z.array(z.object({ id: number, value: z.unknown().optional(), error: failure })),
});
