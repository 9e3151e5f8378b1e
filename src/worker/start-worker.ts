import { type Endpoint, expose, type Remote, wrap } from 'comlink';
import { TabpostError } from '../protocol/errors.ts';
import { announceLife, watchLife } from '../protocol/liveness.ts';
import { randomId, TAB_PROTOCOL_VERSION } from '../protocol/names.ts';
import type { TabApi, WorkerApi } from './api.ts';
import { Election, type Recipient } from './election.ts';
import type { WorkerOptions } from './options.ts';

/** A frozen tab stops taking deliveries. Past this many it gets no more, and catches up when it wakes. */
const MAX_UNREAD = 1000;
/** A closing tab's last commands can arrive after the news of its death. */
const LAST_WORDS_MS = 2000;

/** Call once, at the top level of the app's worker file. It runs as a SharedWorker or a dedicated worker. */
export function startWorker(options: WorkerOptions): void {
  const serve = createWorker(options);
  if ('onconnect' in globalThis) {
    addEventListener('connect', (event) => {
      for (const port of (event as MessageEvent).ports) serve(port, () => port.close());
    });
  } else {
    serve(globalThis as Endpoint);
  }
}

/** Returns the function that serves one tab's port. */
export function createWorker(options: WorkerOptions): (port: Endpoint, close?: () => void) => void {
  const names = options.views?.map(({ name }) => name) ?? [];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice) throw new TabpostError('invalid-option', `Two views have the name "${twice}". Rename yours.`);
  const instance = randomId();
  const alive = announceLife(instance);
  const build = `${TAB_PROTOCOL_VERSION}:${options.build ?? location.href}`;
  const startedAt = Date.now();
  const elections = new Map<string, Election>();

  return (port, close) => {
    // Dropped with the tab: Comlink keeps a port for as long as a proxy of it lives, and the port keeps this scope.
    let deliver: Remote<TabApi>['deliver'] | undefined = wrap<TabApi>(port).deliver;
    const recipient = paced(async (owner, messages) => deliver?.(owner, messages));
    let attached: { election: Election; tab: string } | undefined;
    // Throws if the browser has restarted this worker on an old port, which tells the tab to attach again.
    const attachment = () => attached ?? raise('This port is not attached.');

    const api: WorkerApi = {
      async describe(page) {
        await alive;
        // The browser gives a new page the running worker, whatever its URL serves now.
        const mayDiffer = options.build !== undefined || page.version !== TAB_PROTOCOL_VERSION;
        return {
          instance,
          build,
          recheck: mayDiffer && startedAt < page.startedAt ? location.href : undefined,
        };
      },
      async attach(account, tab, lease, page) {
        await alive;
        const election = elections.get(account) ?? new Election(account, options, build);
        elections.set(account, election);
        attached = { election, tab };
        election.attach(tab, recipient, page?.startedAt);
        watchLife(lease, () => {
          election.detach(tab, recipient);
          deliver = undefined;
          if (close) setTimeout(close, LAST_WORDS_MS);
        });
        return instance;
      },
      post: (owner, messages) => attachment().election.post(owner, attachment().tab, messages),
      steal: (owner) => attachment().election.steal(owner),
      retire: () => globalThis.close(),
    };
    expose(api, port);
  };
}

function raise(message: string): never {
  throw new Error(message);
}

function paced(deliver: (...args: Parameters<Recipient>) => Promise<void>): Recipient {
  let unread = 0;
  let skippedOwner: string | undefined;
  const recipient: Recipient = (owner, messages) => {
    if (skippedOwner !== undefined || unread >= MAX_UNREAD) {
      skippedOwner = owner;
      return;
    }
    unread += 1;
    deliver(owner, messages)
      .catch(reportError)
      .then(() => {
        unread -= 1;
        const latest = skippedOwner;
        if (unread > 0 || latest === undefined) return;
        skippedOwner = undefined;
        recipient(latest, [{ t: 'owner', again: true }]);
      });
  };
  return recipient;
}
