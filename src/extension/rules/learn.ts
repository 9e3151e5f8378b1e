/** Proposes a rule from one request or frame. It never claims that a server deduplicates. */
import { type Fields, type Leaf, leaves, matchUrl, parseFrame, read } from './match.ts';
import { findReadyRule } from './ready.ts';
import type { HttpRule, Rule } from './schema.ts';
import { isCredentialName, isSensitive } from './secrets.ts';

const TEXT_KEY = /^(text|message|msg|body|content|comment)$/i;
const ID_KEY =
  /^(x-)?(idempotency.?key|nonce|uuid|(client.?(msg|message|mutation)?|local|temp|tmp|txn|transaction|pending.?post|random|dedup|msg|message).?id)$/i;
const LANE_KEY = /^(room|channel|chat|conversation|thread|topic|target|to|recipient)(.?id)?$/i;
const LANE_FOLDER = /^(room|channel|chat|conversation|thread|topic)s?$/i;
/** Fields that choose the operation, where one address serves many. */
const VERB_KEY = /^(operationName|action|op|event|type|method|cmd|command|t)$/;
const VERB = /^[a-z][\w.:/-]{0,39}$/i;
const VARYING_PART = /^\d+$|^(?=.*\d)[\w-]{8,}$|%|[!@]/;
/** Something short, such as 17, is more likely to be a reference than to be made for this message. */
const MIN_ID_LENGTH = 8;
const MAX_PREVIEW_LENGTH = 200;

export interface Proposal {
  rule: Rule;
  /** It is one of the ready rules. */
  ready: boolean;
  /** The start of the message that it was learned from. */
  preview: string;
}

/** `typed` is what the user last wrote in the page. It is the surest sign of which request is the message. */
export function proposeForRequest(
  method: string,
  url: URL,
  fields: Fields,
  typed: string,
): Proposal | undefined {
  const ready = findReadyRule(method, url, fields);
  if (ready) return propose(ready, fields, true);
  const all = leaves(fields).filter(({ key }) => !isCredentialName(key));
  const text = findText(all, typed);
  if (!text || isSensitive(url.pathname, fields)) return undefined;

  const { pattern, lane } = generalise(url);
  const rule: HttpRule = {
    name: `${method} ${new URL(pattern).pathname}`.slice(0, 80),
    method: method as HttpRule['method'],
    url: pattern,
    when: findVerb(all, text),
    text: text.locator,
    lane:
      lane ?? all.find(({ key, locator }) => LANE_KEY.test(key) && !locator.startsWith('header'))?.locator,
    id: all.find(({ key, value }) => ID_KEY.test(key) && value.length >= MIN_ID_LENGTH)?.locator,
  };
  return matchUrl(pattern, url) && propose(rule, fields, false);
}

export function proposeForFrame(url: URL, data: string, typed: string): Proposal | undefined {
  const { body } = parseFrame(data);
  const all = leaves({ body });
  // Sockets carry much besides messages, so a likely name is not enough.
  const text = findText(all, typed);
  if (!typed.trim() || !text?.value.includes(typed.trim()) || isSensitive(url.pathname, { body }))
    return undefined;
  const { pattern } = generalise(url);
  const name = `WebSocket ${new URL(pattern).pathname}`.slice(0, 80);
  return propose(
    { name, kind: 'socket', url: pattern, when: findVerb(all, text), text: text.locator },
    { body },
    false,
  );
}

function propose(rule: Rule, fields: Fields, ready: boolean): Proposal {
  const name = [rule.name, ...Object.values(rule.when ?? {})].join(' ').slice(0, 100);
  return {
    rule: { ...rule, name },
    ready,
    preview: (read(fields, rule.text) ?? '').slice(0, MAX_PREVIEW_LENGTH),
  };
}

function findText(all: Leaf[], typed: string): Leaf | undefined {
  const squeeze = (text: string) => text.replace(/\s+/g, ' ').trim();
  const wanted = squeeze(typed);
  const candidates = all.filter(({ locator }) => /^(body|query)/.test(locator));
  const named = candidates.filter(({ key, value }) => TEXT_KEY.test(key) && value !== '');
  if (!wanted) return named[0];
  // The app may have added markup, or the user may have filled in another field last.
  return (
    candidates.find(({ value }) => squeeze(value) === wanted) ??
    named.find(({ value }) => squeeze(value).includes(wanted)) ??
    named.find(({ locator }) => /^body\.[^.]+$/.test(locator))
  );
}

function findVerb(all: Leaf[], text: Leaf): Rule['when'] {
  const verb = all.find(({ locator, key, value }) => {
    const isChoice = locator === 'body.0' || (VERB_KEY.test(key) && /^(body|query)\.[^.]+$/.test(locator));
    return isChoice && locator !== text.locator && VERB.test(value);
  });
  return verb && { [verb.locator]: verb.value };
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
