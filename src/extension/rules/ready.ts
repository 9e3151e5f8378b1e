/** Rules for known servers. Each `url` is a path, which may follow any origin and prefix. */
import { type Fields, holds, matchUrl, read } from './match.ts';
import type { HttpRule, Rule } from './schema.ts';

interface ReadyRule {
  rule: HttpRule;
  /** Fields that tell this server from another with the same path. */
  marks: string[];
}

const MATRIX = {
  method: 'PUT',
  url: '/_matrix/client/:version/rooms/:room/send/:type/:txnId',
  text: 'body.body',
  lane: 'path.room',
  id: 'path.txnId',
  // Dendrite's, which keeps ids in memory. The specification names no time, and scopes the id to one device.
  dedupWindowSeconds: 1800,
  identity: { url: '/_matrix/client/v3/account/whoami', user: 'body.user_id', session: 'body.device_id' },
} as const;

const READY_RULES: ReadyRule[] = [
  {
    marks: [],
    rule: {
      name: 'Matrix',
      ...MATRIX,
      // Calls and verification use the same address, and are worse than useless when late.
      when: {
        'path.type': 'm.room.message',
        'body.msgtype': ['m.text', 'm.emote', 'm.notice', 'm.image', 'm.file', 'm.audio', 'm.video'],
      },
    },
  },
  {
    marks: [],
    // Encryption hides which events are calls.
    rule: {
      name: 'Matrix, encrypted',
      ...MATRIX,
      when: { 'path.type': 'm.room.encrypted' },
      typedOnly: true,
    },
  },
  {
    marks: ['body.status', 'body.visibility'],
    rule: {
      name: 'Mastodon',
      method: 'POST',
      url: '/api/v1/statuses',
      text: 'body.status',
      id: 'header.Idempotency-Key',
      addIdHeader: 'Idempotency-Key',
      dedupWindowSeconds: 3600,
      // It notes the key after the post, and older versions take no lock, so a quick repeat would make two.
      repeatAfterSeconds: 120,
      identity: { url: '/api/v1/accounts/verify_credentials', user: 'body.id' },
      // Its other cookie changes with every response.
      loginCookies: ['_session_id'],
    },
  },
  {
    marks: ['body.channel_id', 'body.message'],
    rule: {
      name: 'Mattermost',
      method: 'POST',
      url: '/api/v4/posts',
      text: 'body.message',
      lane: 'body.channel_id',
      id: 'body.pending_post_id',
      dedupWindowSeconds: 30,
      identity: { url: '/api/v4/users/me', user: 'body.id' },
      loginCookies: ['MMAUTHTOKEN'],
    },
  },
  {
    marks: ['body.comment', 'body.url', 'body.ua'],
    rule: {
      name: 'Waline',
      method: 'POST',
      url: '/api/comment',
      text: 'body.comment',
      // It reports errors with the status 200.
      success: { when: { 'body.errno': 0 } },
      identity: { url: '/api/token', user: 'body.data.objectId' },
      // By default it refuses a second comment within a minute, and counts in whole seconds.
      minIntervalSeconds: 61,
    },
  },
];

/** The ready rule for this request, with its addresses filled in. */
export function findReadyRule(method: string, url: URL, fields: Fields): HttpRule | undefined {
  for (const { rule, marks } of READY_RULES) {
    const placed = placeAt(url, rule);
    const path = rule.method === method && matchUrl(placed.url, url);
    const isMarked = marks.every((mark) => read(fields, mark) !== undefined);
    if (path && isMarked && holds({ ...fields, path }, rule.when)) return placed;
  }
  return undefined;
}

/** For a ready rule as format 1 stored it: today's rules for that server, with whatever the user had added. */
export function renewReadyRule(stored: Rule): Rule[] {
  const url = new URL(stored.url);
  const renewed = READY_RULES.filter(({ rule }) => rule.name.split(',')[0] === stored.name)
    .map(({ rule }) => ({ ...stored, ...placeAt(url, rule) }) as HttpRule)
    .filter((rule) => rule.url === stored.url);
  return renewed.length > 0 ? renewed : [stored];
}

function placeAt(url: URL, rule: HttpRule): HttpRule {
  const parts = url.pathname.replace(/\/$/, '').split('/');
  const base = url.origin + parts.slice(0, 1 - rule.url.split('/').length).join('/');
  const identity = rule.identity && { ...rule.identity, url: base + rule.identity.url };
  return { ...rule, url: base + rule.url, identity };
}
