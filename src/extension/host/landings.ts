import type { FromRelay, Reply } from '../messages.ts';
import type { Page } from './sender.ts';

const REPLY_MS = 120_000;
/** Once the form's page has gone, the next has this long to show itself. The browser's error page never does. */
const NEXT_PAGE_MS = 8000;
/** A navigation that began later than this after the form was submitted is another one. */
const START_MS = 1500;

interface Expected {
  page: Page;
  hasTarget: boolean;
  since: number;
  until: number;
  timer: ReturnType<typeof setTimeout>;
  end(reply?: Reply): void;
}

/** A form's reply is the next page. This finds it for the form that was submitted. */
export class Landings {
  readonly #expected = new Set<Expected>();

  /** The form was submitted between `since` and `until`. Gives nothing if no page of the site follows. */
  expect(page: Page, hasTarget: boolean, since: number, until: number): Promise<Reply | undefined> {
    return new Promise((resolve) => {
      const end = (reply?: Reply) => {
        clearTimeout(expected.timer);
        this.#expected.delete(expected);
        resolve(reply);
      };
      const expected: Expected = { page, hasTarget, since, until, end, timer: setTimeout(end, REPLY_MS) };
      this.#expected.add(expected);
    });
  }

  /** Since when a form has been waiting for a page in this place. */
  since(page: Page): number | undefined {
    return [...this.#expected].findLast((each) => leadsTo(each, page))?.since;
  }

  landed(page: Page, { startedAt, reply, isComplete }: FromRelay & { t: 'landed' }): void {
    const expected = [...this.#expected].findLast(
      (each) => leadsTo(each, page) && startedAt < each.until + START_MS,
    );
    if (isComplete) expected?.end(reply);
    else if (expected) {
      expected.page = page;
      wait(expected, REPLY_MS);
    }
  }

  release(page: Page): void {
    for (const expected of this.#expected) if (expected.page === page) wait(expected, NEXT_PAGE_MS);
  }
}

function leadsTo({ page, hasTarget }: Expected, next: Page): boolean {
  return hasTarget || (page.tabId === next.tabId && (page.frameId === 0) === (next.frameId === 0));
}

function wait(expected: Expected, delayMs: number): void {
  clearTimeout(expected.timer);
  expected.timer = setTimeout(expected.end, delayMs);
}
