/** What there is to inspect on the page: the app's own clients, and the extension's outbox for the site. */
import { useEffect, useState } from 'react';
import type { Client } from '../../client/index.ts';
import { inspect, type Source } from '../../inspector/hook/source.ts';
import { toFailure } from '../../protocol/errors.ts';
import { openSite } from '../site-client.ts';
import { onSitesChange } from '../store.ts';
import { evaluate } from './evaluate.ts';
import { PageLink } from './page-link.ts';

const ORIGIN_POLL_MS = 500;
/** An app's outbox stays on screen this long without its hook, so that a reload doesn't blank the panel. */
const RELOAD_MS = 2000;

export interface Target {
  key: string;
  label: string;
  source: Source;
}

export interface Found {
  targets: Target[];
  problem?: string;
}

/** Absent until the page has been asked. */
export function useApps(): Found | undefined {
  const [found, setFound] = useState<Found>();
  useEffect(() => {
    const lifetime = new AbortController();
    let seenAt = -Infinity;
    let reported = '';
    const link = new PageLink(evaluate, (state) => {
      const { accounts, error } = state;
      if (accounts.length > 0) seenAt = performance.now();
      else if (performance.now() - seenAt < RELOAD_MS) return;
      if (reported === JSON.stringify(state)) return;
      reported = JSON.stringify(state);
      setFound({
        targets: accounts.map((account) => ({
          key: `app ${account}`,
          label: `App: ${account}`,
          source: link.source(account),
        })),
        problem: error?.message,
      });
    });
    void link.run(lifetime.signal);
    return () => lifetime.abort();
  }, []);
  return found;
}

/** A page can't forge `location`, so it can't make the panel open another site's outbox. */
function useOrigin(): string | undefined {
  const [origin, setOrigin] = useState<string>();
  useEffect(() => {
    const look = () =>
      evaluate('location.origin').then((value) => typeof value === 'string' && setOrigin(value));
    const timer = setInterval(look, ORIGIN_POLL_MS);
    void look();
    return () => clearInterval(timer);
  }, []);
  return origin;
}

export function useSite(): Found {
  const origin = useOrigin();
  const [found, setFound] = useState<Found>({ targets: [] });
  useEffect(() => {
    if (!origin) return;
    let current: Client | undefined;
    let ended = false;
    const show = (client: Client | undefined) => {
      void current?.close();
      current = client;
      const label = `Extension: ${origin.replace(/^https?:\/\//, '')}`;
      setFound({ targets: client ? [{ key: `site ${origin}`, label, source: inspect(client) }] : [] });
    };
    const open = () =>
      openSite(origin).then(
        (client) => {
          // A change of the site's rules keeps the client, and with it the view and its faults.
          if (ended || (client && current && current.status.connection !== 'closed')) void client?.close();
          else show(client);
        },
        (error) => ended || setFound({ targets: [], problem: toFailure(error, '').message }),
      );
    const stopWatching = onSitesChange(open);
    void open();
    return () => {
      ended = true;
      stopWatching();
      show(undefined);
    };
  }, [origin]);
  return found;
}
