import { useCallback, useEffect, useState } from 'react';
import { browser } from 'wxt/browser';
import type { Client } from '../../client/index.ts';
import { hasAccess } from '../access.ts';
import { openSite } from '../site-client.ts';
import { listNotices, listSites, type Notice, onChange, type Site } from '../store.ts';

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
    const stop = onChange('sites', load);
    void load();
    return () => {
      stop();
      for (const event of events) event.removeListener(load);
    };
  }, []);
  return sites;
}

export function useNotices(origin: string): Notice[] {
  const [notices, setNotices] = useState<Notice[]>([]);
  useEffect(() => {
    const load = () => listNotices(origin).then(setNotices);
    void load();
    return onChange('notices', load);
  }, [origin]);
  return notices;
}

/** A client for as long as the component is shown, and how many entries its site has. */
export function useOutbox(origin: string, isOn = true): { client?: Client; waiting: number } {
  const [client, setClient] = useState<Client>();
  const [waiting, setWaiting] = useState(0);
  useEffect(() => {
    if (!isOn) return;
    const opened = openSite(origin).then((client) => {
      client?.onStatus((status) => setWaiting(status.waiting));
      setClient(client);
      return client;
    });
    return () => {
      setClient(undefined);
      void opened.then((client) => client?.close());
    };
  }, [origin, isOn]);
  return { client, waiting };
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
