import { ChevronRight, Settings } from 'lucide-react';
import type { ReactNode } from 'react';
import { browser } from 'wxt/browser';
import { type ShownSite, useNotices, useOutbox, useSites } from './hooks.ts';
import { hostOf, Logo, mount } from './parts.tsx';
import { SiteView } from './site-view.tsx';

/** It shows the active tab's site, or the one in `?site=`, as when a notification opens it. */
export async function mountPopup(): Promise<void> {
  const [tab] = await browser.tabs.query({ active: true, currentWindow: true });
  const url = URL.parse(new URLSearchParams(location.search).get('site') ?? tab?.url ?? '');
  mount(<Popup origin={url && /^https?:$/.test(url.protocol) ? url.origin : undefined} />);
}

function Popup({ origin }: { origin: string | undefined }): ReactNode {
  const sites = useSites();
  if (!sites) return null;
  const site = sites.find((each) => each.origin === origin);
  const [tone, state] = describe(site);
  return (
    <main className="popup">
      <header className="row">
        <Logo size={28} />
        <div className="grow">
          <h1 className="tp-clip">{origin ? hostOf(origin) : 'tabpost'}</h1>
          {origin && (
            <p className={`tp-badge ${tone}`} role="status">
              {state}
            </p>
          )}
        </div>
        <button
          type="button"
          className="tp-icon-button"
          aria-label="Sites and rules"
          title="Sites and rules"
          onClick={() => browser.runtime.openOptionsPage()}
        >
          <Settings size={18} aria-hidden />
        </button>
      </header>
      {origin ? (
        <SiteView origin={origin} site={site} />
      ) : (
        <p className="card plain">Open a site where you write messages, then press this button again.</p>
      )}
      <nav aria-label="Other sites">
        {sites.map((other) => other.origin !== origin && <Elsewhere key={other.origin} site={other} />)}
      </nav>
    </main>
  );
}

function describe(site: ShownSite | undefined): [tone: string, state: string] {
  if (!site?.allowed) return ['tp-idle', 'Not protected'];
  return site.rules.length > 0 ? ['tp-good', 'Protected'] : ['tp-busy', 'Not protected yet'];
}

/** The badge counts every site, and the tab that sent a message may be long closed. */
function Elsewhere({ site: { origin, proposals } }: { site: ShownSite }): ReactNode {
  const notices = useNotices(origin);
  const count = (wanted: string) => notices.filter(({ state }) => state === wanted).length;
  const waiting = useOutbox(origin).waiting + count('unconfirmed');
  const delivered = count('delivered');
  if (waiting + delivered === 0 && !proposals?.length) return null;
  return (
    <a className="row elsewhere" href={`?${new URLSearchParams({ site: origin })}`}>
      <span className="tp-clip grow">{hostOf(origin)}</span>
      <span className="tp-muted">
        {waiting > 0 ? `${waiting} waiting` : delivered > 0 ? `${delivered} delivered` : 'A rule to confirm'}
      </span>
      <ChevronRight size={16} aria-hidden />
    </a>
  );
}
