import { type Failure, toFailure } from '../../protocol/errors.ts';
import { randomId } from '../../protocol/names.ts';
import { PLUGIN_NAME, type Request } from './model.ts';
import type { Inspectable } from './source.ts';

/** The global that the DevTools panel calls. */
export const HOOK_NAME = '__TABPOST_DEVTOOLS__';
export const HOOK_VERSION = 1;
/** A panel that has been silent for this long is closed. It asks at least once a second, even when hidden. */
const PANEL_SILENCE_MS = 3000;
/** How long a panel's faults wait for it to come back through the reloaded page. */
const RELOAD_MS = 3000;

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
  viewers: Map<string, Inspectable>;
  timer?: ReturnType<typeof setTimeout>;
}

/** DevTools can evaluate an expression in the page but can't await it, so a later call collects the answers. */
class PageHook {
  readonly clients = new Set<Inspectable>();
  readonly #page = randomId();
  readonly #panels = new Map<string, Panel>();

  exchange({ panel: panelId, requests }: HookCall): string {
    const panel: Panel = this.#panels.get(panelId) ?? { answers: [], viewers: new Map() };
    this.#panels.set(panelId, panel);
    clearTimeout(panel.timer);
    panel.timer = setTimeout(() => this.#dismiss(panel), PANEL_SILENCE_MS);

    for (const client of this.clients) if (client.status.connection === 'closed') this.clients.delete(client);
    const clients = new Map([...this.clients].map((client) => [client.account, client]));
    for (const { id, account, request } of requests) {
      const client = clients.get(account);
      if (!client) {
        panel.answers.push({ id, error: { code: 'closed', message: 'The page has closed this client.' } });
        continue;
      }
      panel.viewers.set(request.viewer, client);
      client.callPlugin(PLUGIN_NAME, { ...request, lingerMs: RELOAD_MS }).then(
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

  /** A panel can't be relied on to say goodbye. Its answers stay, in case it was only slow. */
  #dismiss(panel: Panel): void {
    for (const [viewer, client] of panel.viewers) {
      // If this fails, the client is closed, and its faults have ended with it.
      client.callPlugin(PLUGIN_NAME, { t: 'release', viewer }).catch(() => undefined);
    }
    panel.viewers.clear();
  }
}

/** Lets the DevTools panel inspect this client until it is closed. Returns a function that undoes it. */
export function exposeToDevTools(client: Inspectable): () => void {
  // On a server the global would outlive the request, and keep every client alive.
  if (typeof document === 'undefined') return () => {};
  const page = globalThis as { [HOOK_NAME]?: PageHook };
  page[HOOK_NAME] ??= new PageHook();
  const { clients } = page[HOOK_NAME];
  clients.add(client);
  return () => void clients.delete(client);
}
