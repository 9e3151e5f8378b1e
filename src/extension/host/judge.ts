/** What a reply means for an entry under its rule. No I/O happens here. */
import type { Failure } from '../../protocol/errors.ts';
import type { Json } from '../../protocol/json.ts';
import { type HttpOutcome, httpOutcome, isSignedOut } from '../../transports/http/outcome.ts';
import type { Reply } from '../messages.ts';
import { holds, parseBody } from '../rules/match.ts';
import { isLike, isOk, isPage, looksGood, reasonIn, shapeOf } from '../rules/reply.ts';
import type { HttpRule } from '../rules/schema.ts';
import { isSignInAddress } from '../rules/secrets.ts';

/** 419 is Laravel's for a stale token, and 422 is Rails's. */
const TOKEN_STATUSES = [400, 403, 419, 422];
const NAMES_CSRF = /csrf|xsrf|authenticity|nonce/i;
const NAMES_TOKEN = /token|expired|session/i;
/** The browser repeats a request by itself when a connection is reset, and the refusal is then of the repeat. */
const NAMES_REPEAT = /duplicate|already (been )?(said|sent|posted|submitted|exists)/i;
const NAMES_PACE = /too (fast|quickly|often|many requests)|slow down|rate.?limit|太快/i;
const PACE_SECONDS = 15;

export interface Circumstances {
  rule: HttpRule;
  /** The text that was sent. */
  text: string;
  /** Whether it carried a CSRF token, and one that says who is asking. */
  has: { csrf: boolean; login: boolean };
  /** An earlier attempt may have taken effect. */
  inDoubt?: boolean;
  headers?: Headers;
}

/** `stale` says that the credentials were refused, and which. */
export type Judgement = HttpOutcome | { status: 'stale'; token: 'csrf' | 'login' };

export function judge(reply: Reply, circumstances: Circumstances): Judgement {
  const { rule, inDoubt, headers = new Headers() } = circumstances;
  const { status, text, redirectedTo } = reply;
  const body = parseBody(text);
  const json = typeof body === 'object' ? (body as Json) : undefined;
  if (redirectedTo && isSignInAddress(new URL(redirectedTo))) return { status: 'stale', token: 'login' };

  const { status: statuses, when } = rule.success ?? {};
  const isAccepted = statuses ? statuses.includes(status) : isOk(reply);
  // The result is stored, so it holds nothing of the response but its status.
  if (isAccepted && holds({ body }, when) && isSuccess(reply, circumstances))
    return { status: 'sent', result: { status } };

  const reason = reasonIn(reply);
  const isRefusal =
    !redirectedTo &&
    status < 500 &&
    (!isOk(reply) || (!!json && !!rule.success && !(isAccepted && holds({ body }, when))));
  if (isRefusal && NAMES_REPEAT.test(isPage(reply) && status !== 409 ? '' : text)) {
    return { status: 'unknown', error: failure('repeat', 'The site says that it already has this message.') };
  }
  if (!isRefusal && (redirectedTo || status < 500)) {
    const error = failure(
      'unlike',
      reason ? `The site answered: ${reason}` : 'The site’s answer was not its usual one.',
    );
    // A maintenance page passes, and the server's own words would be the same next time.
    return { status: json ? 'unknown' : 'retry', error };
  }
  if (isRefusal && status !== 429 && NAMES_PACE.test(reason ?? '')) {
    const waitMs = (rule.minIntervalSeconds ?? PACE_SECONDS) * 1000;
    return {
      status: 'retry',
      error: failure('paced', 'The site wants a pause between messages.'),
      waitMs,
      unsent: true,
    };
  }
  if (isOk(reply)) return { status: 'rejected', error: failure('refused', reason ?? 'The site refused it.') };
  const token = isSignedOut(status, json) ? 'login' : staleToken(reply, circumstances);
  if (token) return { status: 'stale', token };
  return httpOutcome({ status, statusText: '', headers, bytes: new Uint8Array(), text, json }, inDoubt);
}

function isSuccess(reply: Reply, { rule: { reply: learned, success }, text }: Circumstances): boolean {
  if (success?.when || (success?.status && !isPage(reply))) return true;
  if (learned) return isLike(learned, reply, text);
  const { kind, echoes, saysYes } = shapeOf(reply, text);
  const isPlain = kind === 'json' || (kind === 'other' && (echoes || saysYes || reply.status !== 200));
  return looksGood(reply) && !reply.redirectedTo && (isPlain || !!success?.status);
}

function staleToken(reply: Reply, { has }: Circumstances): 'csrf' | 'login' | undefined {
  const { status } = reply;
  if (!TOKEN_STATUSES.includes(status)) return undefined;
  // Any page of such a site may mention its token, so a whole page does not count as naming it.
  const words = isPage(reply) ? '' : reply.text;
  if (status === 419 || (has.csrf && NAMES_CSRF.test(words))) return 'csrf';
  if (has.login && NAMES_TOKEN.test(words)) return 'login';
  return has.csrf && (status === 403 || (status === 422 && isPage(reply))) ? 'csrf' : undefined;
}

const failure = (code: string, message: string): Failure => ({ code, message });
