/** Bugs against the rules of views. */
import type { Bugs } from './index.ts';

const OPAQUE = ['opaque cursor', 'event stream', 'updates name their send'];

export const VIEW_BUGS: Bugs = {
  'overlay-beside-its-update': {
    focus: ['tally', 'worker dies', 'pts', 'long polling', 'updates name their send'],
    patches: [['.filter(({ key }) => !this.#arrived.has(key))', '']],
    rule: 'shown twice',
  },
  'echo-not-awaited': {
    focus: ['tally', 'link is slow', ...OPAQUE],
    patches: [['this.views.echoes.awaits(entry)', 'false']],
    rule: 'blinked out',
  },
  'load-has-no-place': {
    focus: ['tally', 'others post', 'load again', 'link is slow'],
    patches: [['item.pts <= (places.get(item.stream) ?? -1)', 'false']],
  },
  'overtaking-updates-dropped': {
    focus: ['tally', 'others post', 'load again', 'link is slow', ...OPAQUE],
    patches: [['for (const item of overtaking) record.take(item);', '']],
  },
  'load-lands-ahead-of-the-feed': {
    focus: ['tally', 'others post', 'load again', 'updates are dropped'],
    patches: [['now && place <= now.pts ? place : undefined', 'place']],
  },
  'page-not-rewound': {
    focus: ['cards', 'others post', 'load a page', 'route'],
    patches: [['!replaces && this.#before !== undefined && overtaking.length > 0', 'false']],
  },
  'closed-record-folded-twice': {
    focus: ['mirror', 'others post', 'close a view'],
    patches: [
      [
        'await feed.fold(); feed.views.get(view.name)?.open.delete(key);',
        'feed.views.get(view.name)?.open.delete(key);',
      ],
    ],
  },
  'evicted-is-empty': {
    focus: ['mirror', 'others post', 'close a view', 'MAX_RECORDS', 'CHECKPOINT_ITEMS'],
    patches: [['this.#listings.delete(key); this.complete = false;', 'this.#listings.delete(key);']],
  },
  'one-checkpoint-for-all-builds': {
    focus: ['mirror', 'rollback', 'others post', 'CHECKPOINT_ITEMS'],
    patches: [
      [
        "const catalog = JSON.parse(catalogs[index] ?? 'null') ?? undefined;",
        '$& if (catalog) catalog.at = feed.#last[0];',
      ],
    ],
  },
  'thrown-update-forgotten': {
    focus: ['tally', 'reducer throws'],
    patches: [['this.#host.report(this.failure); this.stale = true;', 'this.#host.report(this.failure);']],
  },
  'only-the-first-id-awaited': {
    focus: ['send an operation', 'send with provisional ids', 'link is slow'],
    patches: [['references: left.length > 0 ? left : undefined', 'references: undefined']],
    rule: 'wrong target',
  },
};
