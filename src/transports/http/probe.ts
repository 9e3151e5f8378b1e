/**
 * `fetch` reports a refused connection and a lost reply alike. A harmless request before the send tells them
 * apart, so that an ordinary outage leaves no entry in doubt.
 */
import { type HttpOutcome, httpOutcome, isOutage, NETWORK, readReply } from './outcome.ts';

export type ProbeMethod = 'HEAD' | 'OPTIONS';

/** Either the outcome that holds the send back, which is always an unsent `retry`, or the server's answer. */
export type Probed = { down: HttpOutcome } | { down?: undefined; status: number; headers: Headers };

export const UNREACHABLE: Probed = { down: { status: 'retry', error: NETWORK, unsent: true } };

/**
 * One request without credentials. Any answer will do, a 404 or 405 included, except a gateway's word that the
 * server is down. It never rejects: an aborted `signal` counts as no answer.
 */
export async function probe(url: string, method: ProbeMethod, signal: AbortSignal): Promise<Probed> {
  return (await ask(url, { method, signal, redirect: 'manual' })) ?? UNREACHABLE;
}

/** For a server that lets the worker read nothing. It tells only whether something answered. */
export async function probeBlindly(url: string, signal: AbortSignal): Promise<Probed> {
  return (await ask(url, { method: 'HEAD', signal, mode: 'no-cors' })) ?? UNREACHABLE;
}

/** Whether CORS lets a request with these headers through. They are empty, so that no server acts on them. */
export async function passesPreflight(url: string, names: string[], signal: AbortSignal): Promise<boolean> {
  // A JSON body's type makes the browser ask first, even if there are no names.
  const headers = {
    ...Object.fromEntries(names.map((name) => [name, ''])),
    'content-type': 'application/json',
  };
  return (await ask(url, { method: 'HEAD', headers, signal, redirect: 'manual' })) !== undefined;
}

async function ask(url: string, init: RequestInit): Promise<Probed | undefined> {
  try {
    const response = await fetch(url, { ...init, credentials: 'omit', cache: 'no-store' });
    const { status, headers } = response;
    if (isOutage(status)) {
      const outcome = httpOutcome(await readReply(response));
      if (outcome.status === 'retry') return { down: { ...outcome, unsent: true } };
    }
    // The send is waiting, and the body is of no use.
    response.body?.cancel().catch(() => undefined);
    return { status, headers };
  } catch {
    return undefined;
  }
}
