import { type Failure, toFailure } from '../../protocol/errors.ts';
import { randomId } from '../../protocol/names.ts';
import { carryFaults, RELOAD_MS, takeCarriedFaults } from './carried-faults.ts';
import { type Faults, type Frame, PLUGIN_NAME, type Request } from './model.ts';
import type { Inspectable } from './source.ts';

/** The global that the DevTools panel calls. */
export const HOOK_NAME = '__TABPOST_DEVTOOLS__';
export const HOOK_VERSION = 2;
/** A panel that has been silent for this long is closed. It asks at least once a second, even when hidden. */
const PANEL_SILENCE_MS = 3000;
const CLOSED: Failure = { code: 'closed', message: 'The page has closed this client.' };

export interface HookCall {
  panel: string;
  requests: { id: number; account: string; request: Request }[];
}

export interface HookReply {
  version: number;
  /** Changes with each page load, which loses the requests that were open. */
  page: string;
  accounts: string[];
  answers: { id: number; value?: unknown; error?: Failure }[];
}

interface Panel {
  answers: HookReply['answers'];
  /** By viewer. */
  leases: Map<string, { client: Inspectable; faults: Partial<Faults> }>;
  timer?: ReturnType<typeof setTimeout>;
}

/** DevTools can evaluate an expression in the page but can't await it, so a later call collects the answers. */
class PageHook {
  readonly #clients = new Set<Inspectable>();
  readonly #page = randomId();
  readonly #panels = new Map<string, Panel>();

  constructor() {
    addEventListener('pagehide', () => {
      for (const [panel, { leases }] of this.#panels) {
        for (const [viewer, { client, faults }] of leases)
          carryFaults(`devtools:${client.account}`, { panel, viewer, faults });
      }
    });
  }

  add(client: Inspectable): () => void {
    this.#forgetClosed();
    this.#clients.add(client);
    const carried = takeCarriedFaults(`devtools:${client.account}`);
    if (carried?.panel) {
      const { panel, viewer, faults } = carried;
      // If this fails, the panel's own next request fails too, and shows why.
      this.#ask(this.#hear(panel), client, { t: 'faults', viewer, faults }).catch(() => undefined);
    }
    return () => void this.#clients.delete(client);
  }

  exchange({ panel: panelId, requests }: HookCall): string {
    const panel = this.#hear(panelId);
    this.#forgetClosed();
    const clients = new Map([...this.#clients].map((client) => [client.account, client]));
    for (const { id, account, request } of requests) {
      const client = clients.get(account);
      (client ? this.#ask(panel, client, request) : Promise.reject(CLOSED)).then(
        (value) => panel.answers.push({ id, value }),
        (error) => panel.answers.push({ id, error: toFailure(error, 'call-failed') }),
      );
    }
    const reply: HookReply = {
      version: HOOK_VERSION,
      page: this.#page,
      accounts: [...clients.keys()],
      answers: panel.answers.splice(0),
    };
    return JSON.stringify(reply);
  }

  #ask({ leases }: Panel, client: Inspectable, request: Request): Promise<unknown> {
    const { viewer } = request;
    if (request.t === 'release') leases.delete(viewer);
    if (request.t === 'faults')
      leases.set(viewer, { client, faults: { ...leases.get(viewer)?.faults, ...request.faults } });
    return client.callPlugin(PLUGIN_NAME, { ...request, lingerMs: RELOAD_MS }).then((value) => {
      // A lease that was made through an earlier page is this page's to end.
      const faults = request.t === 'poll' && (value as Frame).leased;
      if (faults && !leases.has(viewer)) leases.set(viewer, { client, faults });
      return value;
    });
  }

  /** A panel can't be relied on to say goodbye, so its silence ends its faults. */
  #hear(panelId: string): Panel {
    const panel: Panel = this.#panels.get(panelId) ?? { answers: [], leases: new Map() };
    this.#panels.set(panelId, panel);
    clearTimeout(panel.timer);
    panel.timer = setTimeout(() => {
      for (const [viewer, { client }] of panel.leases) {
        // If this fails, the client is closed, and its faults have ended with it.
        this.#ask(panel, client, { t: 'release', viewer }).catch(() => undefined);
      }
    }, PANEL_SILENCE_MS);
    return panel;
  }

  #forgetClosed(): void {
    for (const client of this.#clients)
      if (client.status.connection === 'closed') this.#clients.delete(client);
  }
}

/** Lets the DevTools panel inspect this client until it is closed. Returns a function that undoes it. */
export function exposeToDevTools(client: Inspectable): () => void {
  // On a server the global would outlive the request, and keep every client alive.
  if (typeof document === 'undefined') return () => {};
  const page = globalThis as { [HOOK_NAME]?: PageHook };
  page[HOOK_NAME] ??= new PageHook();
  return page[HOOK_NAME].add(client);
}
