/** Bugs that the checker must catch. Each is applied to the source as it is bundled. */
import type { Patch } from './bundle.ts';

export const PLANTED: Record<string, Patch[]> = {
  'new-random-id-on-retry': [
    [
      'core/entry.ts',
      '    randomId: entry.randomId,',
      '    randomId: entry.attempts > 1 ? entry.randomId.slice(1) + (entry.attempts % 10) : entry.randomId,',
    ],
  ],
  'cursor-stored-apart': [
    [
      'worker/owner.ts',
      'if (writes.length > 0) await this.database.commit(writes);',
      `const cursors = writes.filter(([store]) => store === 'cursors');
       if (cursors.length > 0) await this.database.commit(cursors);
       if (writes.length > 0) await this.database.commit(writes);`,
    ],
  ],
  'no-fencing': [['storage/database.ts', 'fence.result?.epoch !== this.epoch', 'false']],
  'saved-before-commit': [
    [
      'worker/owner.ts',
      'const json = await this.feed.append(items, writes);',
      `for (const { from, tab, commands } of offers) tabs.send(from, { t: 'saved', tab, n: commands.at(-1)?.n ?? 0 });
       $&`,
    ],
  ],
  'relaxed-durability': [
    ['storage/database.ts', "[...stores], 'readwrite', { durability: 'strict' }", "[...stores], 'readwrite'"],
  ],
  'no-stash': [['client/commands.ts', 'if (commands.length > 0) writeStash(', 'if (false) writeStash(']],
  'stash-after-new-sends': [['client/commands.ts', 'return offers;', 'return offers.reverse();']],
  'no-high-water-mark': [['worker/commands.ts', 'const saved = marks.get(tab);', 'const saved = 0;']],
  'no-after': [['core/entry.ts', 'after: previous?.randomId,', '']],
  'cancel-without-asking': [
    ['core/outbox.ts', "entry.state === 'queued' && entry.firstAttemptAt !== undefined", 'false'],
  ],
  'server-wait-ignored': [['core/lanes.ts', 'entry.notBefore ?? 0', '0']],
  'one-lane-for-all': [
    ['client/draft.ts', 'randomId: randomId(), lane,', "randomId: randomId(), lane: 'all',"],
  ],
  'gaps-ignored': [
    ['core/sequencer.ts', 'this.held.set(follows, update)', 'this.held.set(this.cursor?.pts ?? 0, update)'],
  ],
  'heads-ignored': [['transports/websocket.ts', 'host.heads(frame.heads);', '']],
  'no-heartbeat-deadline': [['transports/heartbeat.ts', 'this.#dead();', ';']],
  'released-before-its-update': [['worker/owner.ts', '!entry.at || !streams.awaits(entry.at)', 'true']],
  'stuck-owner-kept': [['client/session.ts', 'this.#link.overrule(this.#owner);', '']],
  'no-owner-lock': [
    ['worker/seat.ts', '.request(accountScope(this.#account),', '.request(String(Math.random()),'],
  ],
  'stash-shared-by-accounts': [['client/stash.ts', 'JSON.stringify(account)', "''"]],
  'server-ignores-account': [
    ['server/socket/session.ts', 'this.account = hello.account;', 'this.account = identity.account;'],
    ['server/socket/session.ts', 'identity.account !== hello.account', 'false'],
  ],
  'server-ignores-tags': [['server/streams/log.ts', ' && cursor.tag === head.tag', '']],
  'server-forgets-keys': [['server/write/batch.ts', ' ?? this.#known.get(id)', '']],
};
