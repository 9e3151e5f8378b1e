import type { PageConfig, Part } from '../messages.ts';
import type { Page } from './sender.ts';

/** A frozen tab never answers. */
const PUT_BACK_MS = 2000;

/** A site's open pages and frames. */
export class Pages {
  readonly #config: (page: Page) => PageConfig;
  /** With what each was last told. */
  readonly #all = new Map<Page, string>();
  readonly #puts = new Map<Page, (isDone: boolean) => void>();

  constructor(config: (page: Page) => PageConfig) {
    this.#config = config;
  }

  add(page: Page): void {
    this.#all.set(page, '');
    this.configure();
  }

  remove(page: Page): void {
    this.#all.delete(page);
  }

  configure(): void {
    for (const [page, told] of this.#all) {
      const config = this.#config(page);
      // That matters only to a page that has just loaded.
      const json = JSON.stringify({ ...config, formSince: undefined });
      if (json !== told) page.post({ t: 'config', config });
      this.#all.set(page, json);
    }
  }

  /** Tries the tab that the user is looking at first, and within a tab the page that the text was typed in. */
  async putBack(parts: Part[], url: string | undefined, tabId: number | undefined): Promise<boolean> {
    const rank = (page: Page) => 2 * Number(page.tabId === tabId) + Number(page.url === url);
    for (const page of [...this.#all.keys()].reverse().sort((a, b) => rank(b) - rank(a))) {
      // One frame's text is no business of another origin.
      if (!(url ?? `${page.site}/`).startsWith(`${page.origin}/`)) continue;
      const isDone = await new Promise((resolve) => {
        this.#puts.set(page, resolve);
        setTimeout(resolve, PUT_BACK_MS);
        page.post({ t: 'put', parts });
      });
      this.#puts.delete(page);
      if (isDone) return true;
    }
    return false;
  }

  wasPut(page: Page, isDone: boolean): void {
    this.#puts.get(page)?.(isDone);
  }
}
