import { useCallback, useEffect, useState } from 'react';
import { browser } from 'wxt/browser';
import { hasAccess } from '../access.ts';
import type { Report, Watch } from '../popup-link.ts';
import { listSites, onSitesChange, type Site } from '../store.ts';
import { host } from './host-port.ts';

export type ShownSite = Site & { allowed: boolean };

/** Absent until they are read. */
export function useSites(): ShownSite[] | undefined {
  const [sites, setSites] = useState<ShownSite[]>();
  useEffect(() => {
    let latest = 0;
    const load = async () => {
      const turn = ++latest;
      const stored = await listSites();
      const shown = await Promise.all(
        stored.map(async (site) => ({ ...site, allowed: await hasAccess(site) })),
      );
      if (turn === latest) setSites(shown);
    };
    const events = [browser.permissions.onAdded, browser.permissions.onRemoved];
    for (const event of events) event.addListener(load);
    const stop = onSitesChange(load);
    void load();
    return () => {
      stop();
      for (const event of events) event.removeListener(load);
    };
  }, []);
  return sites;
}

/** Absent until the host has answered. */
export function useReport({ origin, search, limit }: Watch): Report | undefined {
  const [report, setReport] = useState<Report>();
  useEffect(() => host.watch({ origin, search, limit }, setReport), [origin, search, limit]);
  return report;
}

/** Runs a task at once, so that it keeps the click's right to ask for permission, and reports its failure. */
export function useTask(): [run: (task: () => unknown) => void, problem: string | undefined] {
  const [problem, setProblem] = useState<string>();
  const run = useCallback(async (task: () => unknown) => {
    setProblem(undefined);
    try {
      await task();
    } catch (error) {
      setProblem((error as Error).message);
    }
  }, []);
  return [run, problem];
}
