import { TabpostError } from '../protocol/errors.ts';

export type Timer = ReturnType<typeof setTimeout>;

/** A timer that does not keep the process alive. */
export function background(callback: () => void, delayMs: number): Timer {
  const timer = setTimeout(callback, delayMs);
  timer.unref?.();
  return timer;
}

export function sleep(delayMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, delayMs));
}

/** Resolves once the event loop has polled its sockets. */
export function nextLoop(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

export function timedOut(what: string, limitMs: number): TabpostError {
  return new TabpostError('timeout', `${what} took over ${limitMs} ms.`);
}

export async function withDeadline<T>(work: T | Promise<T>, limitMs: number, what: string): Promise<T> {
  let timer: Timer | undefined;
  const deadline = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(timedOut(what, limitMs)), limitMs);
  });
  try {
    return await Promise.race([work, deadline]);
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves with `work`, or after `limitMs` without it. */
export async function atMost(work: Promise<unknown>, limitMs: number): Promise<void> {
  let timer: Timer | undefined;
  const limit = new Promise((resolve) => {
    timer = setTimeout(resolve, limitMs);
  });
  await Promise.race([work, limit]).finally(() => clearTimeout(timer));
}
