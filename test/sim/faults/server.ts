/** What goes wrong on the server. */
import { LISTS } from '../app/notes.ts';
import { CHANNELS } from '../servers/backend.ts';
import type { World } from '../world.ts';
import type { Fault } from './strikes.ts';

const STRANGERS_NEWEST = `SELECT chat, message FROM tabpost_messages WHERE message IS NOT NULL AND random_id = ''
  ORDER BY sent_at DESC, position DESC, chat LIMIT 3`;

const onServer =
  (strike: (world: World) => unknown): Fault =>
  (world) =>
    world.backend.isUp ? strike(world) : false;

/** Runs in the server's own process. */
const inServer = (strike: (world: World) => unknown) =>
  onServer((world) => world.backend.run(() => strike(world)));

const arm =
  (name: string, most: number): Fault =>
  ({ backend, random }) => {
    backend.next[name] = random.int(1, most);
  };

function strangersMarks({ random, scheduler }: World): string[] {
  return Array.from({ length: random.int(1, 5) }, (_, index) => `cy-${scheduler.steps}-${index}`);
}

function postNotes(world: World, fields = {}): void {
  const { backend, random, accounts } = world;
  const notes = strangersMarks(world).map((mark) => ({ type: 'note', list: random.pick(LISTS), mark }));
  const account = random.pick(accounts);
  const liked = random.pick(world.history.notesOf(account, notes[0].list));
  Object.assign(notes[0], liked && random.chance(0.7) && { likes: [{ id: liked.noteId }] }, fields);
  backend.strangersPosted = true;
  backend.postNotes(account, notes);
}

function restartServer(world: World, whileDown?: () => void): void {
  world.backend.crash();
  whileDown?.();
  world.forAWhile('the outage of the server', () => world.backend.start());
}

function deploy({ backend }: World, isOld: boolean): void {
  backend.isOld = isOld;
  // A server that is down starts later, with this build.
  if (backend.process.dead) return;
  backend.crash();
  backend.start();
}

export const SERVER_FAULTS: Record<string, Fault> = {
  'server puts sends off': arm('retry', 4),
  'server asks for a wait': arm('wait', 3),
  'server rejects sends': arm('reject', 2),
  'handler throws': arm('throw', 8),
  'handler is slow': arm('slow', 2),
  'one lane is blocked': ({ backend }) => {
    backend.blockedLane = backend.hasChat ? CHANNELS[0] : LISTS[0];
  },
  'server crashes': onServer(restartServer),
  'old server answers': onServer((world) => {
    if (world.backend.isOld || world.backend.hasChat) return false;
    deploy(world, true);
    world.forAWhile('the rolling deploy', () => deploy(world, false));
  }),
  'log is pruned': inServer(({ backend }) => backend.prune()),
  'others post': inServer((world) => {
    const { backend, random, accounts, viewNames } = world;
    if (backend.hasChat && (viewNames.length === 0 || random.chance(0.3)))
      backend.postMessages(random.pick(accounts), strangersMarks(world));
    else postNotes(world);
  }),
  'reducer throws': inServer((world) => postNotes(world, { poison: true })),
  'tokens expire': inServer(({ backend, accounts }) => {
    backend.tokenSeries += 1;
    for (const account of accounts) backend.disconnect(account);
  }),
};

/** These need tabpost's own server. */
export const SYNC_SERVER_FAULTS: Record<string, Fault> = {
  'upload is interrupted': arm('uploadRetry', 3),
  'upload is refused': arm('uploadReject', 2),
  'media expires': ({ backend }) => backend.media.size > 0 && backend.media.clear(),
  'server shuts down': inServer(async (world) => {
    const { backend } = world;
    const { process } = backend;
    process.isClosing = true;
    await backend.sync.close();
    world.after(1, () => process.dead || restartServer(world));
  }),
  'server is restored': onServer((world) => {
    const [restore, rewind] = [world.backend.backUp(), world.history.backUp()];
    const both = () => {
      restore();
      rewind();
    };
    if (!restore) return false;
    world.forAWhile('the time since the backup', () => world.backend.isUp && restartServer(world, both));
  }),
  'server is wiped': onServer((world) =>
    restartServer(world, () => {
      world.backend.wipe();
      world.forgetHistory();
    }),
  ),
  'chats change': inServer(({ backend, random, accounts, scheduler }) => {
    const { chat } = backend;
    const mark = `cy-${scheduler.steps}`;
    const stranger = `cy${random.int(1, 3)}`;
    const post = (tx, id: string) => chat.post(tx, id, { from: stranger, body: { mark } });
    const changes = [
      (tx) => chat.renameChannel(tx, random.pick(CHANNELS), mark),
      (tx) => post(tx, CHANNELS[1]),
      (tx) => chat.openDirect(tx, random.pick(accounts), stranger),
      async (tx) => post(tx, await chat.openDirect(tx, random.pick(accounts), stranger)),
    ];
    backend.change(random.pick(changes));
  }),
  'moderator steps in': inServer(({ backend, random, scheduler }) =>
    backend.change(async (tx) => {
      const { chat, message } = random.pick(await tx.sql.all(STRANGERS_NEWEST)) ?? {};
      if (!message) return;
      const { id, body } = JSON.parse(message);
      if (random.chance(0.6)) await backend.chat.delete(tx, chat, id);
      else await backend.chat.edit(tx, chat, id, { mark: body.mark, text: `Edited at ${scheduler.steps}.` });
    }),
  ),
  'account leaves a channel': onServer((world) => {
    const { backend, random } = world;
    const account = random.pick(world.accounts);
    const change = (how: 'join' | 'leave') =>
      backend.run(() => backend.change((tx) => backend.chat[how](tx, CHANNELS[0], account)));
    world.everLeft.add(`${account} ${CHANNELS[0]}`);
    change('leave');
    if (random.chance(0.7)) world.forAWhile(`the absence of ${account}`, () => change('join'));
  }),
};
