/** Stands in for your sign-in: each browser gets a random secret in a cookie, and is an account of its own. */
import { hash } from 'node:crypto';

export const COOKIE = 'session';

export function accountOf(secret: string | undefined): string | undefined {
  return secret ? hash('sha256', secret).slice(0, 32) : undefined;
}
