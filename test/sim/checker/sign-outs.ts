/** A sign-out closes every tab that was signed in, however late that tab hears of it. */
import type { Device } from '../browser/device.ts';
import type { Tab } from '../tab.ts';
import type { World } from '../world.ts';

interface SignOut {
  tab: Tab;
  discard: boolean;
  /** The tabs that must close. */
  signedIn: Tab[];
  /** Once it has succeeded: the tabs that it may have closed. */
  reached?: Tab[];
}

export class SignOuts {
  readonly #all: SignOut[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Returns a function to call when it has succeeded. */
  begin(tab: Tab, discard: boolean): () => void {
    const neighbours = () => this.#world.tabs.filter((other) => other.sharesOutboxWith(tab));
    const signOut: SignOut = { tab, discard, signedIn: neighbours().filter(({ wasOnline }) => wasOnline) };
    this.#all.push(signOut);
    return () => {
      // It may have ended on the news of a rival. Whichever took effect closes the tabs that both found signed in.
      const rivals = this.#all.filter(
        (other) => other !== signOut && (other.reached?.includes(tab) ?? other.tab.sharesOutboxWith(tab)),
      );
      signOut.signedIn = signOut.signedIn.filter((each) =>
        rivals.every(({ signedIn }) => signedIn.includes(each)),
      );
      if (rivals.length > 0) signOut.signedIn.push(tab);
      signOut.reached = neighbours();
    };
  }

  /** With its site data, a device loses all record of its sign-outs. */
  forget(device: Device): void {
    for (const signOut of this.#all) if (signOut.tab.page.device === device) signOut.signedIn = [];
  }

  /** It may yet happen if its tab died waiting. */
  isDiscarding(tab: Tab): boolean {
    return this.#all.some((each) => each.discard && !each.reached && each.tab.sharesOutboxWith(tab));
  }

  /** Such a tab drops what it has not saved, also what was sent just before it heard. */
  discardedIn(tab: Tab): boolean {
    return this.#all.some(({ discard, reached }) => discard && reached?.includes(tab));
  }

  mustClose(tab: Tab): boolean {
    return this.#all.some(({ signedIn, reached }) => reached && signedIn.includes(tab));
  }
}
