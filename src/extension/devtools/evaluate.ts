import { browser } from 'wxt/browser';

/** The panel asks one thing at a time, so an answer that never came would stop it for good. */
const DEADLINE_MS = 5000;

/** Runs an expression in the inspected page. It gives nothing if that throws, or while the page can't answer. */
export function evaluate(expression: string): Promise<unknown> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, DEADLINE_MS);
    browser.devtools.inspectedWindow.eval(expression, (result, problem) => {
      clearTimeout(timer);
      resolve(problem ? undefined : result);
    });
  });
}
