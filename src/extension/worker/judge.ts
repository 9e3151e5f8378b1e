/** What a reply means under a rule. It starts from the HTTP transport's own reading. */
import type { Failure } from '../../protocol/errors.ts';
import type { HttpOutcome, HttpReply } from '../../transports/http/outcome.ts';
import type { Captured } from '../payload.ts';
import { holds, read } from '../rules/match.ts';
import type { HttpRule } from '../rules/schema.ts';
import { isCsrfName } from '../rules/secrets.ts';

/** 419 is Laravel's for a stale token, and 422 is Rails's. */
const CSRF_STATUSES = [400, 403, 419, 422];
const REASON_FIELDS = ['body.errmsg', 'body.error', 'body.message'];
const WHOLE_PAGE = /^\s*<(!doctype html|html)/i;

export const SIGNED_OUT: Failure = {
  code: 'signed-out',
  message: 'The site wants a fresh sign-in. Open it and sign in, and this goes out by itself.',
};
export const NO_RULE: Failure = {
  code: 'no-rule',
  message: 'Its rule was removed. Restore the rule and retry, or copy the text.',
};

export interface Judgement {
  outcome: HttpOutcome;
  /** The credentials were refused: in so many words, or only perhaps. */
  refusal?: 'certain' | 'doubted';
}

export function judge(reply: HttpReply, usual: HttpOutcome, payload: Captured, rule?: HttpRule): Judgement {
  const { status, text, json } = reply;
  const { status: statuses, when } = rule?.success ?? {};
  const isOk = status >= 200 && status < 300;
  const fields = { body: json ?? text };

  if (statuses ? statuses.includes(status) : isOk) {
    // A captive portal's page, or a sign-in page. A fragment of HTML is an answer like any other.
    if (usual.status === 'retry' && WHOLE_PAGE.test(text) && !statuses) return { outcome: usual };
    // The result is stored, so it holds nothing of the response but its status.
    if (holds(fields, when)) return { outcome: { status: 'sent', result: { status } } };
  }
  if (isOk) {
    const reason = REASON_FIELDS.map((field) => read(fields, field)).find(Boolean);
    const message = reason?.slice(0, 300) ?? "The answer did not pass the rule's success test.";
    return { outcome: { status: 'rejected', error: { code: 'refused', message } } };
  }

  const refusal = findRefusal(reply, payload);
  if (refusal) return { outcome: { status: 'retry', error: SIGNED_OUT, unsent: true }, refusal };
  return { outcome: usual };
}

function findRefusal({ status, text }: HttpReply, { headers, csrf, login }: Captured): Judgement['refusal'] {
  if (status === 401 || status === 419) return 'certain';
  const hasToken = csrf !== undefined || Object.keys(headers).some(isCsrfName);
  if (!hasToken || !CSRF_STATUSES.includes(status)) return undefined;
  // Any page of such a site may mention its token, so a whole page does not count as naming it.
  if (/csrf|xsrf|authenticity/i.test(text) && !WHOLE_PAGE.test(text)) return 'certain';
  const isUnexplained = status === 403 || (status === 422 && WHOLE_PAGE.test(text));
  return isUnexplained && !login.doubted ? 'doubted' : undefined;
}
