import type { Failure } from '../protocol/errors.ts';
import { now } from './clock.ts';

/** The browser reports the violation and fails the request in either order, at most this far apart. */
const TOGETHER_MS = 1000;

/** To its caller, a request that the Content-Security-Policy blocks looks like an outage. This tells them apart. */
export class PolicyWatch {
  #violation: { error: Failure; at: number } | undefined;

  constructor(onViolation: () => void, signal: AbortSignal) {
    const listener = ({ effectiveDirective, disposition, blockedURI }: SecurityPolicyViolationEvent) => {
      if (effectiveDirective !== 'connect-src' || disposition !== 'enforce') return;
      // The query may hold a credential.
      const message = `The worker's Content-Security-Policy blocks ${blockedURI.split('?')[0]}. Add it to connect-src.`;
      this.#violation = { error: { code: 'csp-blocked', message }, at: now() };
      onViolation();
    };
    globalThis.addEventListener?.('securitypolicyviolation', listener, { signal });
  }

  /** The violation behind a failure that has just happened, or else that failure. */
  explain(error: Failure | undefined): Failure | undefined {
    const violation = this.#violation;
    return violation && error?.code === 'network' && now() - violation.at < TOGETHER_MS
      ? violation.error
      : error;
  }
}
