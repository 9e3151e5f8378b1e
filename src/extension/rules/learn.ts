/** Proposes a rule from what followed one press. It never claims that a server deduplicates. No I/O happens here. */
import type { FormFacts, Reply } from '../messages.ts';
import { isDraft, namesOf, VERB_KEY } from './drafts.ts';
import { type Fields, type Leaf, leaves, matchUrl, parseBody, parseFrame, read } from './match.ts';
import { findReadyRule } from './ready.ts';
import { isPage, looksGood, shapeOf } from './reply.ts';
import type { HttpRule, Rule } from './schema.ts';
import { isCredentialName, isSensitive } from './secrets.ts';
import { findText, TEXT_KEY } from './text.ts';

const ID_KEY =
  /^(x-)?(idempotency.?key|uuid|(client.?(msg|message|mutation)?|local|temp|tmp|txn|transaction|pending.?post|random|dedup|msg|message).?id)$|^nonce$/i;
const LANE_KEY = /^(room|channel|chat|conversation|thread|topic|target|to|recipient)(.?id)?$/i;
const LANE_FOLDER = /^(room|channel|chat|conversation|thread|topic)s?$/i;
const VERB = /^[a-z][\w.:/-]{0,39}$|^[\da-f]{40,64}$/i;
const VARYING_PART = /^\d+$|^(?=.*\d)[\w-]{8,}$|%|[!@]/;
const SENDS = /send|post|publish|submit|create|add|reply|comment|message/i;
const FINISHES = /publish|commit|confirm|finali[sz]e|finish/i;
const TRAILS = /read|seen|view|receipt|ack|typing|track|metric|analytic|event|log|^(get|list|fetch)/i;
/** Something short, such as 17, is more likely to be a reference than to be made for this message. */
const MIN_ID_LENGTH = 8;

/** A request that followed a press. */
export interface Sample {
  method: string;
  url: URL;
  fields: Fields;
  form?: FormFacts;
  /** The app also made it while the user typed. */
  isRoutine?: boolean;
  /** How many replies the press had had when this one began. */
  repliesBefore: number;
  reply?: Reply;
}

export interface Proposal {
  rule: Rule;
  /** It is one of the ready rules. */
  ready: boolean;
  /** The id of the kept text that it was learned from. */
  typed?: string;
}

/** Whether it was learned, and not written by the user. */
export const isLearned = ({ name, method }: HttpRule): boolean => name.startsWith(`${method} /`);

/** Whether it carries the text to the server for good, as far as its own words say. */
export function maySend({ url, fields, form, isRoutine }: Sample, typed: string): boolean {
  // An address that serves many operations is also in use during typing.
  const isAutosave =
    isRoutine && !form && !leaves({ body: fields.body }).some(({ key }) => VERB_KEY.test(key));
  return !isAutosave && !isDraft(url, fields, form?.button) && findText(fields, typed) !== undefined;
}

/**
 * `samples` are in the order in which they began. Gives `steps` if the text's request is followed by another
 * that completes it, since delivering the first alone would send nothing.
 */
export function proposeForPress(samples: Sample[], typed: string): Proposal | 'steps' | undefined {
  const worked = samples.filter(({ reply }) => reply && looksGood(reply));
  for (const { method, url, fields, reply } of worked) {
    const rule = findReadyRule(method, url, fields);
    if (rule && reply) return { rule: { ...rule, reply: shapeOf(reply, typed) }, ready: true };
  }
  const candidates = worked.filter((sample) => maySend(sample, typed) && canReplay(sample));
  const send = candidates.toSorted((a, b) => likelihood(a) - likelihood(b)).at(-1);
  if (!send) return undefined;
  if (samples.some((later) => completes(later, send))) return 'steps';
  const rule = ruleFor(send, typed);
  return matchUrl(rule.url, send.url) && { rule, ready: false };
}

export function proposeForFrame(url: URL, data: string, typed: string): Proposal | undefined {
  const { body } = parseFrame(data);
  const text = findText({ body }, typed);
  if (!text || isSensitive(url.pathname, { body })) return undefined;
  const { pattern } = generalise(url);
  const when = findVerbs(leaves({ body }), text);
  const rule: Rule = {
    name: nameOf('WebSocket', pattern, when),
    kind: 'socket',
    url: pattern,
    when,
    text: text.locator,
  };
  return { rule, ready: false };
}

/** Socket.IO's polling belongs to a session that ends with its page. */
function canReplay({ url, fields }: Sample): boolean {
  return !url.searchParams.has('EIO') && !isSensitive(url.pathname, fields);
}

function likelihood({ url, fields, form, reply }: Sample): number {
  const signs = [
    form,
    reply?.redirectedTo,
    reply?.status === 201,
    namesOf(url, fields).some((name) => SENDS.test(name)),
  ];
  return signs.filter(Boolean).length;
}

/** It began after the reply to `first`, and either says that it finishes something or hands back an id from it. */
function completes(later: Sample, first: Sample): boolean {
  const names = namesOf(later.url, later.fields);
  const isQuery = /^\s*(query\b|\{)/.test(read(later.fields, 'body.query') ?? '');
  if (later.repliesBefore <= first.repliesBefore || !first.reply || isPage(first.reply) || isQuery)
    return false;
  if (names.some((name) => FINISHES.test(name))) return true;
  if (names.some((name) => TRAILS.test(name)) || isDraft(later.url, later.fields)) return false;
  const valuesOf = ({ url, fields: { body, query } }: Sample) =>
    new Set([...url.pathname.split('/'), ...leaves({ body, query }).map(({ value }) => value)]);
  const [known, used] = [valuesOf(first), valuesOf(later)];
  const given = leaves({ body: parseBody(first.reply.text) });
  return given.some(
    ({ key, value }) => /(id|key|token|ticket)$/i.test(key) && used.has(value) && !known.has(value),
  );
}

function ruleFor({ method, url, fields, form, reply }: Sample, typed: string): HttpRule {
  const all = leaves(fields).filter(({ key }) => !isCredentialName(key));
  const text = findText(fields, typed) as Leaf;
  const locator = fromTheEnd(text.locator, fields);
  const { pattern, lane } = generalise(url);
  const button = form?.button && `body.${form.button}`;
  const choice = button && form.isNameShared ? { [button]: read(fields, button) ?? '' } : undefined;
  const verbs = findVerbs(all, text);
  const when = (verbs || choice) && { ...verbs, ...choice };
  return {
    name: nameOf(method, pattern, when),
    method: method as HttpRule['method'],
    url: pattern,
    when,
    has: button && !choice ? [locator, button] : [locator],
    text: locator,
    lane:
      lane ?? all.find(({ key, locator }) => LANE_KEY.test(key) && !locator.startsWith('header'))?.locator,
    id: form
      ? undefined
      : all.find(({ key, value }) => ID_KEY.test(key) && value.length >= MIN_ID_LENGTH)?.locator,
    reply: shapeOf(reply as Reply, typed),
  };
}

/** In a list that grows with each send, the newest message is the last, whatever its index was this time. */
function fromTheEnd(locator: string, fields: Fields): string {
  const last = locator.replace(/^(body\.(?:[^.]+\.)+?)\d+(?=\.|$)/, '$1-1');
  return read(fields, last) === read(fields, locator) ? last : locator;
}

function nameOf(kind: string, pattern: string, when: Rule['when'] = {}): string {
  return [kind, new URL(pattern).pathname.slice(0, 60), ...Object.values(when)]
    .join(' ')
    .slice(0, 100)
    .trim();
}

function findVerbs(all: Leaf[], text: Leaf): Rule['when'] {
  const verbs = all.filter(({ locator, key, value }) => {
    const isChoice = locator === 'body.0' || (VERB_KEY.test(key) && /^\w+\.[^.]+$/.test(locator));
    return isChoice && locator !== text.locator && !TEXT_KEY.test(key) && VERB.test(value);
  });
  return verbs.length > 0
    ? Object.fromEntries(verbs.map(({ locator, value }) => [locator, value]))
    : undefined;
}

/** Names the parts of the path that will differ next time. The query is left out: it may hold a token. */
function generalise(url: URL): { pattern: string; lane?: string } {
  let lane: string | undefined;
  const parts = url.pathname.split('/').map((part, index, all) => {
    const isInLaneFolder = LANE_FOLDER.test(all[index - 1] ?? '') && index < all.length - 1;
    if (!VARYING_PART.test(part) && !(isInLaneFolder && !/^(v\d|messages?)$/.test(part))) return part;
    if (!isInLaneFolder || lane) return `:part${index}`;
    lane = 'path.lane';
    return ':lane';
  });
  return { pattern: url.origin + parts.join('/'), lane };
}
