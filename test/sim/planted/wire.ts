/** Bugs in what saves round trips on the socket. */
import type { Bugs } from './index.ts';

export const WIRE_BUGS: Bugs = {
  'unanswered-rider-counts-as-refused': {
    focus: ['link is cut', 'link is slow', 'cancel'],
    patches: [['wasRefused || sentAs === Infinity', '!this.#isAdmitted || $&']],
  },
  'slice-ahead-skips-an-update': {
    focus: ['device is offline', 'others post', 'MAX_SLICE_UPDATES', 'MAX_ROW_UPDATES'],
    patches: [
      [
        'this.#ahead.set(next, slice.promise);',
        'this.#ahead.set(next, slice.promise.then((ahead) => ({ ...ahead, updates: ahead.updates?.slice(1) })));',
      ],
    ],
  },
  'digest-always-matches': {
    focus: ['device is offline', 'others post', 'MIN_DIGESTED'],
    patches: [['ours?.[bucket] === digest?.[bucket]', 'true']],
  },
  'digest-without-tags': {
    focus: ['server is wiped', 'MIN_DIGESTED'],
    patches: [['|| cursors[stream].tag !== tags[stream]', '']],
  },
};
