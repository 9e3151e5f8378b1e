/**
 * Bugs that the simulation found, each as a patch that undoes its fix. A seed's run changes with the product, so what
 * is kept is the mix that brings the bug out.
 */
import type { Bugs } from './index.ts';

const OPAQUE = ['opaque cursor', 'event stream', 'updates name their send'];

export const REGRESSIONS: Bugs = {
  'edit-of-an-unsaved-message-dropped': {
    focus: ['disk is full', 'IndexedDB is denied', 'edit', 'react'],
    patches: [
      ["else if (ending?.state === 'cancelled' ||", "else if (!ending || ending?.state === 'cancelled' ||"],
    ],
    rule: 'lost',
  },
  'aborted-read-unhandled': {
    focus: ['database connection closes', 'worker dies'],
    patches: [['transaction.done.catch(reportedElsewhere);', '']],
    rule: 'unhandled rejection',
  },
  'former-owners-failure-stays': {
    focus: ['worker fails while stuck'],
    patches: [['this.#ownerFailed(from, message.error);', '$& else this.#events.failed(message.error);']],
    rule: 'no agreement',
  },
  'sent-entry-gone-in-a-gap': {
    focus: ['tab freezes', 'burst', 'KEEP_ITEMS', 'CHECKPOINT_ITEMS', 'MAX_UNREAD'],
    patches: [['else if (isAwaited) this.#departed.add(key);', '']],
    rule: 'vanished',
  },
  'stuck-watcher-keeps-a-tab-dead': {
    focus: ['tab enters bfcache', 'worker is stuck'],
    patches: [['{ steal: true }, hold', '{}, hold']],
  },
  'stashed-send-reported-failed': {
    focus: ['user signs out', 'burst'],
    patches: [
      [
        "if (error?.code === 'closed') this.settle({ state: 'unknown',",
        "if (error?.code === 'closed') this.settle({ state: 'failed',",
      ],
    ],
    rule: 'false failed',
  },
  'pagehide-send-lost-without-a-worker': {
    focus: ['worker script is missing', 'tab sends and closes'],
    patches: [["case 'hidden':", "$& if (phase.is === 'failed') return phase;"]],
    rule: 'lost',
  },
  'retry-of-a-lost-entry-hangs': {
    focus: ['site data is cleared', 'retry', 'database is newer'],
    patches: [['if (!isOver) this.#follow(into ?? key, handle);', 'if (into) this.#follow(into, handle);']],
    rule: 'no agreement',
  },
  'restart-blanks-every-view': {
    focus: ['tally', 'mirror', 'others post', 'close a view', 'MAX_RECORDS', 'CHECKPOINT_ITEMS', ...OPAQUE],
    patches: [
      [
        'sequencer.cursor &&= { ...sequencer.cursor, withheld: true };',
        "$& this.#reset(stream, 'tooLong', []);",
      ],
    ],
    rule: 'blinked out',
  },
  'entry-outwaits-a-silent-source': {
    focus: ['mirror', 'link goes silent', ...OPAQUE],
    patches: [['mayHaveCome ? OVERDUE_MS : WAIT_MS', 'OVERDUE_MS']],
    rule: 'blinked out',
  },
  'view-error-stays': {
    focus: ['tally', 'device is offline', 'load again'],
    patches: [["this.error && record.status === 'ready' && !this.#wantsFill", 'false']],
    rule: 'no agreement',
  },
  'news-ahead-of-the-feed': {
    focus: [
      'tally',
      'worker dies',
      'disk is slow',
      'load again',
      'pts',
      'long polling',
      'updates name their send',
    ],
    patches: [['owner.outbox.isUnsettled(key)', 'owner.outbox.entries.has(key)']],
    rule: 'shown twice',
  },
  'stash-of-a-new-tab-in-doubt': {
    focus: ['mirror', 'tab opens, sends and enters bfcache', ...OPAQUE],
    patches: [['position || hasStashed', 'position']],
  },
  'leaving-tabs-stash-for-ever': {
    focus: ['tab opens, sends and enters bfcache'],
    patches: [["if (this.#phase.is === 'joined') this.#flushSoon();", 'this.#flushSoon();']],
    rule: 'livelock',
  },
  'reset-missed-while-rejoining': {
    focus: [
      'mirror',
      'others post',
      'worker dies',
      'deploy',
      'log is pruned',
      'disk is slow',
      'opaque cursor',
      'long polling',
    ],
    patches: [['this.#unanswered.add(replica);', '']],
  },
  'preview-outlives-its-entries': {
    focus: ['device is offline', 'worker dies', 'others post', 'burst', 'MIN_BACKLOG', 'MAX_UNREAD'],
    patches: [[' && !replica.isPreview', '']],
  },
  'snapshot-takes-a-send-off-the-list': {
    focus: ['open the chat list', 'burst', 'link is slow'],
    patches: [['rows.catchUp(item, account);', ';']],
    rule: 'went back',
  },
  'snapshot-ignored-after-a-load': {
    focus: ['tally', 'log is pruned', 'link is cut', 'replies are lost', 'updates are dropped'],
    patches: [['if (streams.length > 1) this.#assumed.add(stream);', '']],
  },
};
