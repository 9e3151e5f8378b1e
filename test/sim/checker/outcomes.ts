/** Promise 8, both ways: a send is `failed` only if no attempt can have taken effect, and `unknown` only if one can. */
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';
import type { Send } from './sends.ts';

/** An attempt that a worker has handed to the network. */
export interface Try {
  generation: number;
  /** `harmless` is known to the server alone, and `refused` to the worker too. */
  state: 'open' | 'harmless' | 'refused';
}

interface Ledger {
  tries: Try[];
  /** The server has rejected the key up to this generation, which covers every attempt of those. */
  rejectedTo: number;
  /** The newest generation that a tab has shown as `failed`. */
  failedTo: number;
  /** The newest generation that had been tried when the send took effect. */
  landedBy: number;
}

/** docs/guarantees.md gives a rolling deploy this long. */
const DEPLOY_MS = 300_000;

/**
 * A tab may show an old state while a retry is on its way. Each retry of a failure raises the entry's generation, so
 * a failure is compared only with the attempts up to its own.
 */
export class Outcomes {
  readonly #ledgers = new Map<Send, Ledger>();
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  tried(send: Send, generation: number): Try {
    const attempt: Try = { generation, state: 'open' };
    this.#of(send).tries.push(attempt);
    return attempt;
  }

  rejected(send: Send, { generation }: Try): void {
    const ledger = this.#of(send);
    ledger.rejectedTo = Math.max(ledger.rejectedTo, generation);
  }

  landed(send: Send): void {
    const ledger = this.#of(send);
    ledger.landedBy = Math.max(...ledger.tries.map(({ generation }) => generation), 0);
    this.#checkFailure(send, ledger);
  }

  /** Checks what the tab's outbox says of each send. */
  check(tab: Tab): void {
    const world = this.#world;
    for (const { key, state, generation, error } of tab.client.outbox.entries) {
      const send = world.sends.byKey.get(key);
      if (!send || send.excuse) continue;
      if (state === 'sent') world.sends.checkSent(send);
      if (error?.code === 'storage-lost' && (world.recordsAreDropped || world.feedIsShort)) {
        send.wasForgotten = true;
        // It no longer says `failed`, and its retry counts generations from the start.
        this.#of(send).failedTo = -1;
      }
      // An entry has no generation while only its tab has it. Its handle is checked then.
      if (generation === undefined) continue;
      if (state === 'failed') this.#failed(send, generation, error.code);
      if (state === 'unknown') this.#doubted(send, error.code);
    }
  }

  #failed(send: Send, generation: number, code: string): void {
    const world = this.#world;
    const ledger = this.#of(send);
    ledger.failedTo = Math.max(ledger.failedTo, generation);
    this.#checkFailure(send, ledger);
    const isUnanswered = (attempt: Try) =>
      attempt.state === 'open' && attempt.generation <= generation && attempt.generation > ledger.rejectedTo;
    if (ledger.tries.some(isUnanswered))
      world.fail(
        'doubt forgotten',
        `${send.mark} is shown as failed (${code}), and an attempt has no answer`,
      );
    const isTooEarly = world.now < DEPLOY_MS && !world.clocksJump && !world.deployWaitIsShort;
    if (['unknown-operation', 'http-404'].includes(code) && isTooEarly)
      world.fail('failed by a deploy', `${send.mark} did not wait for a newer server`);
  }

  #doubted(send: Send, code: string): void {
    const world = this.#world;
    const { page, account } = send.tab;
    world.count(`state: entry in doubt (${code})`);
    // A new owner can't tell whether the last one sent what it had recorded, and a tab what it missed in a gap.
    if (page.device.locks.changedHandsAt(`tabpost:${account}`) > send.madeAt || code === 'storage-lost')
      return;
    // Nor can a tab with no owner tell whether another one has handed over its stash.
    if (send.wasStashed && send.saveFailed) return;
    if (this.#of(send).tries.every(({ state }) => state === 'refused'))
      world.fail('false doubt', `${send.mark} is shown as unknown (${code}), and provably had no effect`);
  }

  #checkFailure(send: Send, { failedTo, landedBy }: Ledger): void {
    if (landedBy <= failedTo && !send.excuse)
      this.#world.fail('false failed', `${send.mark} is shown as failed, and took effect`);
  }

  #of(send: Send): Ledger {
    if (!this.#ledgers.has(send))
      this.#ledgers.set(send, { tries: [], rejectedTo: -1, failedTo: -1, landedBy: Infinity });
    return this.#ledgers.get(send);
  }
}
