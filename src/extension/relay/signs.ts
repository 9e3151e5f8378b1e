/** What a page's load and its other requests say of a form's outcome, and of who is signed in. */
import { type FromRelay, MAX_SAMPLE_LENGTH, type Tokens } from '../messages.ts';
import { isCsrfName, isSignInAddress, tokensIn } from '../rules/secrets.ts';

type Tell = (message: FromRelay) => void;

const SIGN_OUT = /(log|sign)[-_]?(out|off)/i;

const navigation = () =>
  performance.getEntriesByType('navigation')[0] as PerformanceNavigationTiming | undefined;

/** Calls `task` once the document is parsed, or as it leaves before that. */
function whenParsed(task: () => void): void {
  if (document.readyState !== 'loading') {
    task();
    return;
  }
  const listening = new AbortController();
  const run = () => {
    listening.abort();
    task();
  };
  for (const type of ['DOMContentLoaded', 'pagehide'])
    addEventListener(type, run, { signal: listening.signal });
}

/** Describes this page as a reply: at once, so that the host knows that one came, and again with its body. */
export function reportLanding(tell: Tell): void {
  const report = (isComplete: boolean) => {
    const { responseStatus = 200, redirectCount = 0 } = navigation() ?? {};
    const text = isComplete ? document.documentElement.outerHTML.slice(0, MAX_SAMPLE_LENGTH) : '';
    const redirectedTo = redirectCount > 0 ? location.href : undefined;
    const reply = { status: responseStatus || 200, type: document.contentType, redirectedTo, text };
    tell({ t: 'landed', startedAt: Date.now() - performance.now(), reply, isComplete });
  };
  report(false);
  whenParsed(() => report(true));
}

/** The CSRF tokens that this page holds for its forms and requests. */
export function reportTokens(tell: Tell): void {
  whenParsed(() => {
    const hidden = [...document.querySelectorAll<HTMLInputElement>('input[type=hidden][name]')];
    const tokens: Tokens = tokensIn(
      'body',
      hidden.map(({ name, value }) => [name, value]),
    );
    const meta = [...document.querySelectorAll('meta')].find(
      ({ name }) => isCsrfName(name) && !/param|header/.test(name),
    );
    if (meta) tokens['meta.csrf'] = meta.content;
    tell({ t: 'tokens', tokens });
  });
}

/** A sign-in by a link shows only as a redirect to here. */
export function watchSignIns(tell: Tell, isFormReply: boolean): void {
  const mayBeSignIn = navigation()?.redirectCount || isSignInAddress(new URL(location.href));
  if (mayBeSignIn && window === top && !isFormReply) tell({ t: 'hint' });

  new PerformanceObserver((list) => {
    for (const { name, initiatorType, responseStatus } of list.getEntries() as PerformanceResourceTiming[]) {
      if (initiatorType !== 'fetch' && initiatorType !== 'xmlhttprequest') continue;
      if (responseStatus === 401 || isSignInAddress(new URL(name))) tell({ t: 'hint' });
    }
  }).observe({ type: 'resource' });

  addEventListener(
    'click',
    ({ target, isTrusted }) => {
      const url = isTrusted && URL.parse((target as Element).closest?.('a')?.href ?? '');
      if (url && isSignInAddress(url)) tell({ t: SIGN_OUT.test(url.href) ? 'sign-in' : 'hint' });
    },
    true,
  );
}
