import { isStopped, retry, withdraw } from './actions.ts';
import { findDisagreement } from './checker/agreement.ts';
import { targetsOf } from './checker/sends.ts';
import { Tab } from './tab.ts';
import type { World } from './world.ts';

/** Twice the longest chain of backoffs, deadlines and heartbeats that a recovery can need. */
const CONVERGENCE_MS = 300_000;
/** After the clock is set back, a wait that the server asked for can last up to its cap of an hour. */
const CONVERGENCE_AFTER_JUMP_MS = 3_600_000 + CONVERGENCE_MS;

/** The error goes when the last waiting send expires, so it also counts if it was shown after the step `since`. */
const showedMismatch = ({ client, views, mismatchAt }: Tab, since: number) =>
  mismatchAt > since ||
  [client.status, ...[...views].map(({ view }) => view)].some(
    ({ error }) => error?.code === 'account-mismatch',
  );

/** After the faults: users sign in again and deal with what failed, until tabs and server agree. */
export class Aftermath {
  readonly #world: World;
  readonly #retries = new Map<string, number>();

  constructor(world: World) {
    this.#world = world;
  }

  async converge(): Promise<void> {
    const { carrier, devices, accounts } = this.#world;
    const withCookies = carrier === 'socket' ? [] : devices.filter(({ cookie }) => cookie);
    if (withCookies.length === 0) return this.#agree(() => true);
    // Each HTTP request carries the cookie of that moment, so the accounts take turns.
    for (const account of accounts) {
      for (const device of withCookies) {
        device.cookie = account;
        new Tab(device, account);
      }
      await this.#agree((tab) => (tab.page.device.cookie ?? tab.account) === tab.account);
    }
  }

  async #agree(isSignedIn: (tab: Tab) => boolean): Promise<void> {
    const world = this.#world;
    const deadline = world.now + (world.clocksJump ? CONVERGENCE_AFTER_JUMP_MS : CONVERGENCE_MS);
    for (let pauseMs = 150; ; pauseMs = Math.min(1.5 * pauseMs, 20_000)) {
      this.#reopenOutboxes(world.tabs.filter(isSignedIn));
      await world.director.sleep(pauseMs);
      const everOpen = world.tabs.filter(isSignedIn);
      const tabs = everOpen.filter(({ isUsable }) => isUsable);
      // In the tab's own task, because reading the outbox is a request of that tab.
      for (const tab of tabs) tab.act(() => this.#tidy(tab, tabs));
      await world.director.sleep(3 * world.jankMs + 5);
      const problem = this.#findProblem(tabs, everOpen);
      if (!problem && !world.backend.bot?.release()) return;
      if (problem && world.now > deadline) return world.fail('no agreement', problem);
    }
  }

  #findProblem(tabs: Tab[], everOpen: Tab[]): string | undefined {
    const world = this.#world;
    const { backend } = world;
    if (tabs.some((tab) => !tab.isUsable || !tab.hasListed)) return 'a tab cannot list its outbox';
    if (!everOpen.every((tab) => tabs.some((other) => other.sharesOutboxWith(tab)))) return 'no tab is open';
    if (!backend.blockedLane) {
      const closing = everOpen.find(({ page, awaited }) => !page.dead && !page.paused && awaited.size > 0);
      const problem = findDisagreement(world, tabs);
      return (
        problem ??
        (closing && `${closing.page.name} waits for ${[...closing.awaited].map(({ name }) => name)}`)
      );
    }
    // Lanes never block each other: the blocked one is freed only once all the others have drained.
    const entries = tabs.flatMap(({ client }) => client.outbox.entries);
    // Unless a send holds the provisional id of one in another lane.
    const waiting = new Set(entries.filter(({ references }) => references).map(({ lane }) => lane));
    const held = entries.find(
      ({ payload }) => (payload.chat ?? payload.list) !== backend.blockedLane && !waiting.has(payload.list),
    );
    if (held) return `${JSON.stringify(held)} waits beside a blocked lane`;
    backend.blockedLane = undefined;
    return 'a lane was blocked';
  }

  /** Every account that was used on a device signs in there again. */
  #reopenOutboxes(everOpen: Tab[]): void {
    const { tabs } = this.#world;
    for (const tab of everOpen) {
      if (!tabs.some((other) => other.isOpen && !other.page.paused && other.sharesOutboxWith(tab)))
        new Tab(tab.page.device, tab.account);
    }
  }

  /** The user retries what has failed, and discards what can't succeed. */
  #tidy(tab: Tab, tabs: Tab[]): void {
    const { client, page, account, world } = tab;
    const { device } = page;
    if (!tab.hasListed) {
      tab.expect('list', client.outbox.list(), (error) => {
        tab.hasListed ||= !error;
      });
    }
    // A cookie serves one account at a time. Its socket stays open when the cookie moves on.
    const isOnline = (other: Tab) => other.client.status.connection === 'online';
    if (device.cookie && device.cookie !== account) {
      const rivals = tabs.filter((other) => other.page.device === device && other.account === device.cookie);
      if (!isOnline(tab) && rivals.every(isOnline)) {
        device.cookie = account;
        page.dispatch('focus');
      }
    }
    // The cookies are taken to be those of the account that connected last, and the error asks for a reload.
    const own = tabs.filter((other) => other.sharesOutboxWith(tab));
    const mustReload = own.some((other) => showedMismatch(other, tab.openedAt));
    if (!world.backend.hasChat && tab === own.at(-1) && mustReload) new Tab(device, account);
    // With no updates, a view learns what others did when its tab is focused.
    if (!world.backend.hasUpdates) page.dispatch('focus');
    world.outcomes.check(tab);
    for (const entry of client.outbox.entries.filter(isStopped)) {
      const tries = this.#retries.get(entry.key) ?? 0;
      const code = entry.error.code;
      this.#retries.set(entry.key, tries + 1);
      if (tries < 2 || !this.#isHopeless(tab, entry)) {
        retry(tab, entry);
      } else {
        world.count(`state: entry discarded for good (${code})`);
        withdraw(tab, entry, 'discard');
      }
    }
  }

  #isHopeless({ world, account }: Tab, { key, state, error, payload }): boolean {
    const send = world.sends.byKey.get(key);
    const target = send?.target;
    if (error.code === 'forbidden') return world.everLeft.has(`${account} ${payload.chat}`);
    // A rejection that is stored for good can't end a doubt that the server no longer remembers.
    if (error.code === 'refused') return state === 'unknown' && world.backend.forgetsKeys;
    if (error.code === 'http-500') return world.backend.traits.errors === 'errors stored under the key';
    // A tab that missed how an entry ended offers it again, and by then its files have been deleted.
    if (error.code === 'files-lost')
      return Boolean(!send.savedAt || send.landed || send.withdrawn || send.excuse);
    // Its message is gone, or never arrived.
    if (error.code === 'not-found') return !target?.landed || target.withdrawn || target.excuse !== undefined;
    // The owner learns how a parent ended from its feed.
    const isUnknown = ({ landed, excuse }) =>
      !landed || world.feedIsShort || excuse !== undefined || send.family.discarded;
    return error.code === 'parent-failed' && targetsOf(send).some(isUnknown);
  }
}
