/** Bugs against promises 1 to 7. */
import type { Bugs } from './index.ts';

export const PROMISE_BUGS: Bugs = {
  'new-random-id-on-retry': {
    focus: ['link is cut', 'replies are lost'],
    patches: [
      [
        'randomId: entry.randomId, lane: entry.lane,',
        'randomId: entry.attempts > 1 ? entry.randomId.slice(1) + (entry.attempts % 10) : entry.randomId, lane: entry.lane,',
      ],
    ],
  },
  'cursor-stored-apart': {
    focus: ['worker dies', 'others post', 'burst'],
    patches: [
      [
        'if (writes.length > 0) await this.feed.commit(writes);',
        `const cursors = writes.filter(([store]) => store === 'cursors');
       if (cursors.length > 0) await this.feed.commit(cursors);
       if (writes.length > 0) await this.feed.commit(writes);`,
      ],
    ],
  },
  'no-fencing': {
    focus: ['worker is stuck', 'burst', 'cancel'],
    patches: [['fence.result?.epoch === this.epoch', 'true']],
  },
  'saved-before-commit': {
    focus: ['power is cut'],
    patches: [
      [
        'const json = await this.feed.append(items, writes, now());',
        `for (const { from, tab, commands } of offers) tabs.send(from, { t: 'saved', tab, n: commands.at(-1)?.n ?? 0 });
       $&`,
      ],
    ],
  },
  'relaxed-durability': {
    focus: ['power is cut'],
    patches: [["[...stores], 'readwrite', { durability: 'strict' }", "[...stores], 'readwrite'"]],
  },
  'no-stash': {
    focus: ['tab opens, sends and closes'],
    patches: [['writeStash(this.#account, this.#tab, commands);', '']],
  },
  'stash-after-new-sends': {
    focus: ['tab sends and closes'],
    patches: [['return offers;', 'return offers.reverse();']],
  },
  'no-high-water-mark': {
    focus: ['tab sends and closes', 'edit'],
    patches: [['const saved = savedCommands.get(tab);', 'const saved = 0;']],
  },
  'no-after': {
    focus: ['server puts sends off', 'burst'],
    patches: [['after: previous?.randomId,', '']],
  },
  'cancel-without-asking': {
    focus: ['link is slow', 'cancel'],
    patches: [["entry.state === 'queued' && isInDoubt(entry)", 'false']],
  },
  'server-wait-ignored': {
    focus: ['server asks for a wait'],
    patches: [['entry.notBefore ?? 0', '0']],
  },
  'one-lane-for-all': {
    focus: ['one lane is blocked', 'send an operation'],
    patches: [['randomId: randomId(), lane,', "randomId: randomId(), lane: 'all',"]],
  },
  'gaps-ignored': {
    focus: ['updates are dropped'],
    patches: [['this.held.set(follows, update)', 'this.held.set(this.cursor?.pts ?? 0, update)']],
  },
  'heads-ignored': {
    focus: ['updates are dropped', 'others post'],
    patches: [['host.heads(frame.heads);', '']],
  },
  'no-heartbeat-deadline': {
    focus: ['link goes silent'],
    patches: [['this.#dead();', ';']],
  },
  'released-before-its-update': {
    focus: ['updates are shuffled'],
    patches: [['if (entry.at) return this.streams.awaits(entry.at);', 'if (entry.at) return false;']],
  },
  'stuck-owner-kept': {
    focus: ['worker is stuck'],
    patches: [['this.#supervisor.overrule', 'void ']],
  },
  'sign-out-not-remembered': {
    focus: ['user signs out', 'tab enters bfcache'],
    patches: [['signedOut && position &&', 'false &&']],
  },
  'server-keeps-older-socket': {
    focus: ['link goes silent'],
    patches: [['rival?.supersede();', '']],
  },
  'stash-shared-by-accounts': {
    focus: ['cookie switches', 'tab sends and closes'],
    patches: [['JSON.stringify(account)', "''", 'client']],
  },
  'server-ignores-tags': {
    focus: ['server is wiped'],
    patches: [[' && cursor.tag === head.tag', '']],
  },
  'server-forgets-keys': {
    focus: ['link is cut'],
    patches: [['if (found.size === 0) return;', 'return;']],
  },
};
