/** A rule describes one kind of send on one site. docs/extension.md explains each field. */
import { z } from 'zod';

// Extension pages may not evaluate code, which zod would otherwise try.
z.config({ jitless: true });

const HEADER_NAME = /^[\w-]+$/;
const MAX_RULES = 50;

const name = z.string().trim().min(1, 'must not be empty').max(100);
const seconds = z.number().positive('must be more than 0').max(31_536_000, 'must be at most a year');
const scalar = z.union([z.string(), z.number(), z.boolean()], 'must be text, a number, true or false');
const wanted = z.union(
  [scalar, z.array(scalar).min(1)],
  'must be text, a number, true, false or a list of these',
);
const status = z.int().min(200).max(599);

function locator(pattern: RegExp, example: string) {
  return z.string().trim().max(200).regex(pattern, `must look like ${example}`);
}
const inBody = locator(/^body(\..+)?$/, '"body.text"');
const inRequest = locator(
  /^(body(\..+)?|header\.[\w-]+|(query|path)\..+)$/,
  '"body.text", "header.X-Id", "query.room" or "path.room"',
);

function address(...protocols: string[]) {
  return z
    .string()
    .trim()
    .max(2000)
    .transform((text, context) => {
      const url = URL.parse(text);
      const refuse = (message: string) => {
        context.addIssue({ code: 'custom', message });
        return z.NEVER;
      };
      if (!url || !protocols.includes(url.protocol)) {
        return refuse(`must be a full address that starts with ${protocols.join('// or ')}//`);
      }
      if (/\*|%2a/i.test(url.href))
        return refuse('must not contain "*". Write ":name" for one part of the path');
      if (url.username || url.password) return refuse('must not contain a user name or password');
      return url.origin + url.pathname + url.search;
    });
}

/** What a reply looked like when the send worked. See reply.ts. */
const replyShape = z.strictObject({
  status,
  type: z.string().max(200),
  kind: z.enum(['json', 'page', 'other'], 'must be "json", "page" or "other"'),
  redirects: z.boolean().optional(),
  echoes: z.boolean().optional(),
  refills: z.boolean().optional(),
  saysYes: z.boolean().optional(),
  keys: z.array(z.string().max(200)).max(100).optional(),
  verdicts: z.array(z.string().max(200)).max(100).optional(),
  asksPassword: z.boolean().optional(),
  title: z.string().max(200).optional(),
});

const httpRule = z
  .strictObject({
    name,
    kind: z.literal('http').optional(),
    method: z
      .string()
      .trim()
      .toUpperCase()
      .pipe(z.enum(['POST', 'PUT', 'PATCH'], 'must be POST, PUT or PATCH')),
    url: address('https:', 'http:'),
    when: z.record(inRequest, wanted).optional(),
    has: z.array(inRequest).max(20).optional(),
    typedOnly: z.boolean().optional(),
    text: inRequest.optional(),
    lane: inRequest.optional(),
    id: inRequest.optional(),
    addIdHeader: z.string().trim().regex(HEADER_NAME, 'must be the name of a header').optional(),
    dedupWindowSeconds: seconds.optional(),
    dedupCommitted: z.boolean().optional(),
    repeatAfterSeconds: seconds.max(3600, 'must be at most an hour').optional(),
    reply: replyShape.optional(),
    success: z
      .strictObject({ status: z.array(status).min(1).optional(), when: z.record(inBody, scalar).optional() })
      .optional(),
    identity: z
      .strictObject({ url: z.string().trim().min(1).max(2000), user: inBody, session: inBody.optional() })
      .optional(),
    loginCookies: z.array(name).max(20).optional(),
    minIntervalSeconds: seconds.max(3600, 'must be at most an hour').optional(),
    maxAgeSeconds: seconds.optional(),
    probe: z.boolean().optional(),
    allowSensitive: z.boolean().optional(),
  })
  .superRefine((rule, context) => {
    const refuse = (message: string, ...path: string[]) =>
      context.addIssue({ code: 'custom', message, path });
    const url = URL.parse(rule.url);
    if (!url) return;
    const parts = url.pathname.split('/').filter(Boolean);
    const narrowed = url.search !== '' || Object.keys({ ...rule.when, ...rule.has }).length > 0;
    if (parts.length > 0 && parts.every((part) => part.startsWith(':')) && !narrowed) {
      refuse('would match almost every request. Spell out a part of the path, or add "when"', 'url');
    }
    for (const field of ['text', 'lane', 'id'] as const) {
      const part = rule[field]?.match(/^path\.(.+)/)?.[1];
      if (part && !parts.includes(`:${part}`)) refuse(`needs ":${part}" in the path of "url"`, field);
    }
    if (rule.dedupWindowSeconds && !rule.id && !rule.addIdHeader) {
      refuse('needs "id" or "addIdHeader", by which the server knows a repeat', 'dedupWindowSeconds');
    }
    if (rule.dedupCommitted && !rule.dedupWindowSeconds)
      refuse('needs "dedupWindowSeconds"', 'dedupCommitted');
    if (rule.addIdHeader && !rule.dedupWindowSeconds) {
      refuse('needs "dedupWindowSeconds". Add a header only if the server honours it', 'addIdHeader');
    }
    if (rule.identity && URL.parse(rule.identity.url, url)?.origin !== url.origin) {
      refuse(`must be on ${url.origin}, like "url"`, 'identity', 'url');
    }
  });

const socketRule = z.strictObject({
  name,
  kind: z.literal('socket'),
  url: address('wss:', 'ws:'),
  when: z.record(inBody, wanted).optional(),
  text: inBody,
});

export const ruleList = z
  .array(z.discriminatedUnion('kind', [httpRule, socketRule], 'must be "http" or "socket"'))
  .max(MAX_RULES, `must hold at most ${MAX_RULES} rules`)
  .superRefine((rules, context) => {
    for (const [index, rule] of rules.entries()) {
      if (rules.findIndex((other) => other.name === rule.name) === index) continue;
      context.addIssue({ code: 'custom', message: 'is used by an earlier rule', path: [index, 'name'] });
    }
  });

export const rulesFile = z.strictObject({
  version: z.literal(1, 'must be 1'),
  sites: z.array(
    z.strictObject({
      origin: address('https:', 'http:').transform((url) => new URL(url).origin),
      rules: ruleList,
    }),
  ),
});

export type ReplyShape = z.infer<typeof replyShape>;
export type HttpRule = z.infer<typeof httpRule>;
export type SocketRule = z.infer<typeof socketRule>;
export type Rule = HttpRule | SocketRule;
export type SiteRules = z.infer<typeof rulesFile>['sites'][number];
