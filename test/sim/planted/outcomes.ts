/** Bugs against promise 8, and in what keeps a send going over HTTP or on a full quota. */
import type { Bugs } from './index.ts';

export const OUTCOME_BUGS: Bugs = {
  'any-refusal-ends-doubt': {
    focus: ['lasting keys', 'proxy answers after the server', 'proxy answers before the server'],
    patches: [['if (isConclusive) entry.doubt =', "if (outcome.status === 'rejected') entry.doubt ="]],
  },
  'unsent-repeat-ends-doubt': {
    focus: [
      'lasting keys',
      'proxy answers after the server',
      'server rejects sends',
      'server asks for a wait',
    ],
    patches: [["hadNoEffect && flight === 'first'", 'hadNoEffect']],
  },
  'retry-ends-doubt': {
    focus: ['no dedup', 'proxy answers after the server', 'server rejects sends', 'retry'],
    patches: [['entry.doubt = accepted(entry.doubt);', 'entry.doubt = undefined;']],
  },
  'doubt-in-what-never-left': {
    focus: ['no dedup', 'server asks for a wait'],
    patches: [["hadNoEffect && flight === 'first'", 'false']],
    rule: 'false doubt',
  },
  'repeat-without-dedup': {
    focus: ['no dedup', 'proxy answers after the server'],
    patches: [['if (!doubt?.open) return Infinity;', 'return Infinity;']],
    rule: 'doubled',
  },
  'window-never-ends': {
    focus: ['short window', 'proxy answers after the server', 'network swallows everything'],
    patches: [['memory.windowMs - (memory.now - at)', 'memory.windowMs']],
    rule: 'doubled',
  },
  'new-login-keeps-keys': {
    focus: ['lasting keys', 'keys of the login', 'proxy answers after the server', 'tokens expire'],
    patches: [['memory.scope !== undefined && memory.scope !== scope', 'false']],
  },
  'page-taken-for-success': {
    focus: ['proxy answers before the server'],
    patches: [['page.test(text)', 'false']],
    rule: 'false sent',
  },
  'stored-crash-is-failure': {
    focus: ['lasting keys', 'errors stored under the key', 'handler throws'],
    patches: [["status >= 500 ? { status: 'unknown', error } :", '']],
  },
  'cache-outranks-outbox': {
    focus: ['quota is full'],
    patches: [
      ["if ((error as Failure).code !== 'storage-full') throw error;", 'throw error;'],
      ["if (error.name !== 'QuotaExceededError') throw error;", 'throw error;'],
    ],
    rule: 'refused by the quota',
  },
  'dropped-cache-looks-whole': {
    focus: ['quota is full', 'mirror', 'close a view'],
    patches: [['this.at = at; this.complete = false;', 'this.at = at;']],
  },
};
