/** Rules for known servers. Each `url` is a path, which may follow any origin and prefix. */
import { type Fields, matchUrl, read } from './match.ts';
import type { HttpRule } from './schema.ts';

interface ReadyRule {
  rule: HttpRule;
  /** Fields that tell this server from another with the same path. */
  marks: string[];
}

export const READY_RULES: ReadyRule[] = [
  {
    marks: [],
    rule: {
      name: 'Matrix',
      method: 'PUT',
      url: '/_matrix/client/:version/rooms/:room/send/:type/:txnId',
      text: 'body.body',
      lane: 'path.room',
      id: 'path.txnId',
      // Synapse's. The specification names no time, and scopes the id to one device.
      dedupWindowSeconds: 24 * 3600,
      identity: { url: '/_matrix/client/v3/account/whoami', user: 'body.user_id', session: 'body.device_id' },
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
  const parts = url.pathname.replace(/\/$/, '').split('/');
  for (const { rule, marks } of READY_RULES) {
    const base = url.origin + parts.slice(0, 1 - rule.url.split('/').length).join('/');
    const isMarked = marks.every((mark) => read(fields, mark) !== undefined);
    if (rule.method !== method || !isMarked || !matchUrl(base + rule.url, url)) continue;
    const identity = rule.identity && { ...rule.identity, url: base + rule.identity.url };
    return { ...rule, url: base + rule.url, identity };
  }
  return undefined;
}
