import { browser } from 'wxt/browser';

/** Runs an expression in the inspected page. It gives nothing if that throws, or while the page is loading. */
export function evaluate(expression: string): Promise<unknown> {
  return new Promise((resolve) => {
    browser.devtools.inspectedWindow.eval(expression, (result, problem) =>
      resolve(problem ? undefined : result),
    );
  });
}
