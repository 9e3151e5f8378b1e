import { TabpostError } from '../protocol/errors.ts';

/** Thrown by a handler to refuse for good. Its code and message reach the user. */
export class RejectError extends TabpostError {}

/** Thrown by a handler to have the client try again, no sooner than `waitMs`. Its code and message reach the user. */
export class RetryError extends TabpostError {
  readonly waitMs: number | undefined;

  constructor(code: string, message: string, options: { waitMs?: number } = {}) {
    super(code, message);
    this.waitMs = options.waitMs;
  }
}

/** Whether a handler threw this on purpose. The text of any other error stays on the server. */
export function isDeliberate(thrown: unknown): thrown is RejectError | RetryError {
  return thrown instanceof RejectError || thrown instanceof RetryError;
}

export const INTERNAL = { code: 'internal', message: 'The server failed to handle this. Try again later.' };
export const UNAUTHORIZED = {
  code: 'unauthorized',
  message: 'The credentials are missing, wrong or expired. Sign in again.',
};
/** Names the account that made an HTTP request's entry, percent-encoded. */
export const ACCOUNT_HEADER = 'tabpost-account';
export const ACCOUNT_MISMATCH = {
  code: 'account-mismatch',
  message: 'The credentials belong to another account. Sign in again.',
};
export const UNAVAILABLE = { code: 'unavailable', message: 'The server is unavailable. Try again shortly.' };
export const RATE_LIMITED = { code: 'rate-limited', message: 'Too many requests. Try again shortly.' };
export const TOO_MANY_SOCKETS = {
  code: 'too-many-sockets',
  message: 'This account has too many connections open. Close the app on another device.',
};
export const SHUTTING_DOWN = {
  code: 'shutting-down',
  message: 'The server is shutting down. Try again shortly.',
};

export function forbidden(): RejectError {
  return new RejectError('forbidden', 'You are not allowed to do this.');
}
