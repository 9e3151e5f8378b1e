import type { Settlement } from '../core/entry.ts';
import type { Outbox } from '../core/outbox.ts';
import { parentsOf } from '../core/parents.ts';
import type { Database, Write } from '../storage/database.ts';
import type { FeedStore } from '../storage/feed-store.ts';
import type { LocalStore } from '../storage/local-store.ts';
import { blobKey } from '../storage/outbox-store.ts';
import type { SavedCommands } from '../storage/saved-commands.ts';
import type { Command } from './api.ts';
import { now } from './clock.ts';
import type { Tabs } from './tabs.ts';
import { FILES_LOST } from './uploads.ts';

const FILES_LATE = { ...FILES_LOST, message: 'The files were saved too late. Retry to send them.' };

interface CommandHost {
  readonly database: Pick<Database, 'largeFiles'>;
  readonly outbox: Outbox;
  readonly local: LocalStore;
  readonly savedCommands: SavedCommands;
  readonly tabs: Pick<Tabs, 'living'>;
  readonly feed: Pick<FeedStore, 'settlements'>;
}

/**
 * Applies the commands of `tab` that were not saved before, and adds the number of the last to `writes`.
 * `stashed` means that they were written down as the tab closed, and may be old.
 */
export async function applyCommands(
  { database, outbox, local, savedCommands, tabs, feed }: CommandHost,
  tab: string,
  commands: Command[],
  stashed: boolean,
  writes: Write[],
): Promise<void> {
  const saved = savedCommands.get(tab);
  let settlements: Map<string, Settlement> | undefined;
  const time = now();
  const stored = ({ staged }: { staged?: string[] }, blob: Blob | undefined, index = 0) =>
    database.largeFiles.stubOf(staged?.[index]) ?? blob;

  for (const command of commands) {
    if (command.t === 'set') {
      // A stash leaves out a value that has a blob, and its tab may come back from bfcache with it.
      if (command.n > saved || command.local.blob)
        local.set(command.local, writes, stored(command, command.local.blob));
      continue;
    }
    if (command.t !== 'send') {
      if (command.n <= saved) continue;
      const entry = outbox.entries.get(command.randomId);
      if (command.t === 'confirm') outbox.confirm(command.randomId, command.result, undefined);
      else if (entry) outbox[command.t](entry, time);
      else if (command.t !== 'retry') outbox.abandon(command.randomId);
      continue;
    }

    const { clears = [], ...draft } = command.draft;
    const { error } = command;
    // A stash can't carry files, but they may be the blobs of the values that the send clears.
    const cleared = clears.flatMap(({ key }) => local.values.get(key)?.blob ?? []);
    const areFiles = draft.files?.every(({ size }, index) => size === cleared[index]?.size);
    const blobs = command.blobs ?? (areFiles ? cleared.slice(0, draft.files?.length) : undefined);
    if (command.n > saved || command.blobs) for (const removal of clears) local.set(removal, writes);
    if (command.n > saved) {
      // The tab may not have heard yet that the parent has left the outbox, or the send itself if it is offered again.
      if (draft.frozen || parentsOf(draft).some((parent) => !outbox.entries.has(parent)))
        settlements ??= new Map((await feed.settlements()).map((each) => [each.randomId, each]));
      const createdAt = stashed ? Math.min(time, draft.shownAt) : time;
      const entry = outbox.add(draft, tab, createdAt, (parent) => settlements?.get(parent), command.isRetry);
      if (entry && !tabs.living.has(tab)) entry.restored = true;
      if (entry && error) outbox.stop(entry, error);
    }

    // Also for a repeat: a stash can't carry files, and its tab may come back from bfcache with them.
    const entry = outbox.entries.get(draft.randomId);
    if (!entry || !blobs) continue;
    for (const [index, blob] of blobs.entries())
      writes.push(['blobs', blobKey(draft.randomId, index), stored(command, blob, index)]);
    if (entry.uploadError?.code !== FILES_LOST.code) continue;
    outbox.update(entry, { uploadError: undefined });
    // It has already failed for want of these files. Later entries may have passed it since, and the user may have
    // sent the files anew, so it stays failed.
    if (entry.error?.code === FILES_LOST.code) outbox.update(entry, { error: FILES_LATE });
  }
  savedCommands.set(tab, Math.max(saved, commands.at(-1)?.n ?? 0), writes);
}
