/**
 * Promises 2, 3, 6 and 7 for each thing that a user sent. A send is known by a mark in its payload, never by
 * its randomId, so a repeat under another randomId is still seen.
 */
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';

/** A message and the sends that refer to it. A retry or a withdrawal of one can reach the others. */
interface Family {
  retried?: boolean;
  /** Discarding doesn't ask the server, so an attempt may still land, at any time. */
  discarded?: boolean;
}

export interface Send {
  mark: string;
  index: number;
  kind: 'message' | 'note' | 'edit' | 'react' | 'delete';
  tab: Tab;
  /** Absent for an unordered message. */
  lane?: string;
  chat?: string;
  /** What it edits, reacts to, deletes or replies to, unless that is a post of the server. */
  target?: Send;
  targetMark?: string;
  /** Of a note: those whose ids it holds. */
  liked: Send[];
  files: string[];
  family: Family;
  key?: string;
  handle?;
  /** These three are step numbers. */
  madeAt: number;
  savedAt?: number;
  /** Its tab was closed in good order, with time to hand it on. */
  leftAt?: number;
  /** Its tab left, for good or for bfcache, before it was saved. */
  wasStashed?: boolean;
  /** Only its tab has kept it. Its update may have come to an owner that has forgotten it since. */
  wasForgotten?: boolean;
  /** Why `saved` rejected. */
  saveFailed?: string;
  settled?: string;
  landed?: boolean;
  /** On the clock. */
  landedAt?: number;
  /** The code of the socket server's latest rejection. */
  rejectedAs?: string;
  /** Where the server may forget a key, each retry by the user takes the risk of one more effect. */
  repeatsRisked: number;
  /** Of a message, as it landed: the edit that was merged into it. */
  mergedEdit?: Send;
  /** The user cancelled, discarded or deleted it. */
  withdrawn?: boolean;
  /** Why no promise covers it any more. */
  excuse?: string;
}

export const SIGNED_OUT = 'discarded at sign-out';

/** The sends that it refers to. */
export const targetsOf = ({ target, liked }: Send) => (target ? [target] : liked);

export class Sends {
  readonly all: Send[] = [];
  readonly byMark = new Map<string, Send>();
  readonly byKey = new Map<string, Send>();
  /** In the order of their effects. */
  #landed: Send[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  add(tab: Tab, kind: Send['kind'], fields: Partial<Send>): Send {
    const index = this.all.length;
    const target = this.byMark.get(fields.targetMark);
    const mark = `${tab.account}-${kind}-${index}`;
    const madeAt = this.#world.scheduler.steps;
    const send = {
      mark,
      index,
      kind,
      tab,
      target,
      liked: [],
      files: [],
      repeatsRisked: 0,
      family: target?.family ?? {},
      madeAt,
      ...fields,
    };
    for (const { family } of send.liked) this.#joinFamilies(send.family, family);
    if (this.#world.signOuts.isDiscarding(tab)) send.excuse = SIGNED_OUT;
    this.all.push(send);
    this.byMark.set(mark, send);
    return send;
  }

  /** Follows the handle that `send()` returned. */
  watch(send: Send, handle): void {
    const world = this.#world;
    send.key = handle.key;
    send.handle = handle;
    this.byKey.set(handle.key, send);
    send.tab.expect(`saved of ${send.mark}`, handle.saved, (error) => {
      if (error) send.saveFailed = error.code;
      else send.savedAt = world.scheduler.steps;
      if (error?.code === 'storage-full' && !world.diskFills)
        world.fail('refused by the quota', `${send.mark} was not saved, and the cache could have made room`);
      if (error?.code === 'closed' && world.signOuts.discardedIn(send.tab)) send.excuse ??= SIGNED_OUT;
    });
    this.watchEnd(send, handle);
  }

  /** What a handle reports must be true of the server. */
  watchEnd(send: Send, handle): void {
    send.tab.expect(`settled of ${send.mark}`, handle.settled, (_, state) => {
      this.#world.count(`state: send settled as ${state}${handle.error ? ` (${handle.error.code})` : ''}`);
      send.settled = state;
      if (state === 'sent') this.checkSent(send);
      this.#checkDenial(send);
    });
  }

  checkSent(send: Send): void {
    if (!send.excuse && !this.#isDone(send))
      this.#world.fail('false sent', `${send.mark} is reported as sent, and had no effect`);
  }

  tookEffect(account: string, data): void {
    const world = this.#world;
    const body = data.message?.body ?? data.body ?? data;
    const edit = this.byMark.get(body.edit);
    const send = data.type === 'chat.edit' ? edit : this.byMark.get(data.emoji ?? body.mark);
    const targetId = data.id ?? data.message?.replyTo ?? data.about;
    const targetMark = data.about ?? world.history.messages.get(targetId)?.mark;
    if (data.type === 'chat.delete' && !this.byMark.get(targetMark)?.withdrawn)
      world.fail('wrong target', `${targetMark} was deleted, and nobody asked for that`);
    if (!send) return;

    if (send.tab.account !== account) world.fail('accounts mixed', `${send.mark} was sent as ${account}`);
    // What storage refused or lost is offered anew, and the owner can't know that an earlier copy was merged.
    const wasMerged = send.target?.mergedEdit === send && !send.family.retried && !send.excuse;
    if (send.landed && this.#mayRepeat(send)) {
      world.note('state: second effect risked by the user');
      return;
    }
    if (send.landed || wasMerged) world.fail('doubled', `${send.mark} took effect twice`);
    // The user's retry of a reply to a message that is gone sends it as a plain message.
    if (targetMark !== send.targetMark && !(targetId === undefined && send.family.retried))
      world.fail('wrong target', `${send.mark} was meant for ${send.targetMark}, and reached ${targetMark}`);
    const likes = data.likes?.map(({ id }) => id) ?? [];
    if (`${likes}` !== `${send.liked.map(({ mark }) => mark)}`)
      world.fail('wrong target', `${send.mark} arrived with the ids [${likes}]`);
    const files = data.message?.files?.map(({ media }) => media.split('/')[0]) ?? [];
    if (`${files}` !== `${send.files}`) world.fail('wrong files', `${send.mark} arrived with [${files}]`);
    const overtaker = this.#landed.find(
      (other) =>
        mustPrecede(send, other) &&
        this.#otherEdits(other).every((edit) => edit.landed || mustPrecede(send, edit)),
    );
    if (overtaker) world.fail('reordered', `${overtaker.mark} took effect before ${send.mark}`);

    send.landed = true;
    send.landedAt = world.now;
    this.#landed.push(send);
    world.outcomes.landed(send);
    if (send.kind === 'message') send.mergedEdit = edit;
    if (send.mergedEdit) world.count('state: edit merged into a waiting message');
    if (send.tab.page.dead) world.count(`state: ${send.savedAt ? 'saved' : 'unsaved'} send outlived its tab`);
    this.#checkDenial(send);
  }

  /** Returns a function that forgets the effects from now on. Those sends may land again, or never. */
  backUp(): () => void {
    const kept = [...this.#landed];
    return () => {
      for (const send of this.all) {
        send.landed = kept.includes(send);
        if (!send.landed) send.excuse ??= 'the server lost its data';
      }
      this.#landed = [...kept];
    };
  }

  excuse(reason: string, matches: (send: Send) => boolean): void {
    for (const send of this.all) if (matches(send)) send.excuse ??= reason;
  }

  /** Call when every outbox is empty. */
  checkNoneLost(): void {
    for (const send of this.all) {
      const { tab, files, kind, family } = send;
      const isOwed = send.savedAt || (send.leftAt && files.length === 0) || tab.isOpen;
      // Whatever depends on a message goes with it, and doesn't come back with a retry. A reply fails, and stays.
      const targetWent = targetsOf(send).some(
        (target) =>
          !target.landed ||
          target.excuse ||
          family.discarded ||
          (target.withdrawn && (family.retried || this.#world.feedIsShort)) ||
          // A full disk made the owner forget its end before its tab had heard, so nobody knows its id.
          (target.withdrawn && target.settled === 'unknown' && this.#world.diskFills),
      );
      const isWithdrawn =
        [send, ...this.#otherEdits(send)].some(({ withdrawn }) => withdrawn) ||
        (kind !== 'message' && targetWent);
      if (isOwed && !send.excuse && !isWithdrawn && !isMoot(send) && !this.#isDone(send))
        this.#world.fail('lost', `${send.mark} (${send.key}) never took effect, and is in no outbox`);
    }
  }

  /** Edits of one message that have not left yet are sent as one, in the place of the first. */
  #otherEdits(send: Send): Send[] {
    const isOther = (each: Send) =>
      each !== send &&
      each.kind === 'edit' &&
      each.target === send.target &&
      each.tab.sharesOutboxWith(send.tab);
    return send.kind === 'edit' ? this.all.filter(isOther) : [];
  }

  #joinFamilies(kept: Family, other: Family): void {
    kept.retried ||= other.retried;
    kept.discarded ||= other.discarded;
    for (const send of this.all) if (send.family === other) send.family = kept;
  }

  /** With its site data a device loses all record of its attempts, and with its clock their age. */
  #mayRepeat(send: Send): boolean {
    const { backend, clocksJump } = this.#world;
    const hasLostTrack = send.excuse !== undefined || (clocksJump && backend.windowMs > 0);
    return backend.forgetsKeys && (hasLostTrack || send.repeatsRisked-- > 0);
  }

  #isDone(send: Send): boolean {
    const { kind, target } = send;
    if (send.landed) return true;
    if (kind === 'edit') {
      const effects = [target.mergedEdit ?? [], this.#otherEdits(send).filter(({ landed }) => landed)].flat();
      return effects.some((edit) => !mustPrecede(edit, send));
    }
    if (kind !== 'delete') return false;
    // A message that the server has lost is as gone as its delete asks.
    if (!target.landed && target.excuse !== undefined) return true;
    return [...this.#world.history.messages.values()].some(
      ({ mark, deleted }) => deleted && mark === target.mark,
    );
  }

  #checkDenial(send: Send): void {
    const { landed, settled, family, saveFailed, excuse } = send;
    // An owner that a tab gave up on may have saved the send after all.
    if (!landed || (saveFailed && saveFailed !== 'closed') || excuse || family.discarded) return;
    if (settled === 'cancelled' || (settled === 'failed' && !family.retried))
      this.#world.fail(`false ${settled}`, `${send.mark} is reported as ${settled}, and took effect`);
  }
}

/** Chat discards a reaction or a delete whose message is gone or out of reach. */
function isMoot({ kind, rejectedAs }: Send): boolean {
  return (
    (kind === 'react' || kind === 'delete') && (rejectedAs === 'not-found' || rejectedAs === 'forbidden')
  );
}

/** A retry moves a failed entry to its lane's tail, so it ends the promise of order for that entry. */
function mustPrecede(first: Send, second: Send): boolean {
  const { tab, lane, family } = first;
  if (lane === undefined || lane !== second.lane || !tab.sharesOutboxWith(second.tab)) return false;
  if (family.retried || family.discarded || first.saveFailed || first.excuse || second.excuse) return false;
  if (tab === second.tab) return first.index < second.index;
  return first.savedAt < second.madeAt || first.leftAt < second.tab.openedAt;
}
