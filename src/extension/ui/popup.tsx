import { ChevronRight, Settings } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { browser } from 'wxt/browser';
import type { Report, SiteReport, Watch } from '../popup-link.ts';
import { isHttpRule } from '../rules/match.ts';
import { type ShownSite, useReport, useSites } from './hooks.ts';
import { hostOf, Logo, mount } from './parts.tsx';
import { PAGE_SIZE } from './sends.tsx';
import { SiteView } from './site-view.tsx';

/** It shows the active tab's site, or the one in `?site=`, as when a notification opens it. */
export async function mountPopup(): Promise<void> {
  const [tab] = await browser.tabs.query({ active: true, currentWindow: true });
  const url = URL.parse(new URLSearchParams(location.search).get('site') ?? tab?.url ?? '');
  mount(<Popup origin={url && /^https?:$/.test(url.protocol) ? url.origin : undefined} />);
}

function Popup({ origin }: { origin: string | undefined }): ReactNode {
  const sites = useSites();
  const [watch, setWatch] = useState<Watch>({ origin, search: '', limit: PAGE_SIZE });
  const report = useReport(watch);
  if (!sites) return null;
  const site = sites.find((each) => each.origin === origin);
  const [tone, state] = describe(site, report?.site);
  return (
    <main className="popup" tabIndex={-1}>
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
        <SiteView origin={origin} site={site} report={report?.site} watch={watch} onWatch={setWatch} />
      ) : (
        <p className="card plain">Open a site where you write messages, then press this button again.</p>
      )}
      <nav aria-label="Other sites">
        {report?.elsewhere.map((counts) => (
          <Elsewhere key={counts.origin} {...counts} />
        ))}
      </nav>
    </main>
  );
}

/** "Protected" is said only of a rule that has been seen to work, and only while sends keep to it. */
function describe(
  site: ShownSite | undefined,
  report: SiteReport | undefined,
): [tone: string, state: string] {
  if (!site?.allowed) return ['tp-idle', 'Not protected'];
  const http = site.rules.filter(isHttpRule);
  if (http.length === 0) return ['tp-busy', 'Keeping your text'];
  if (report?.gap) return ['tp-warn', 'Some messages are not caught'];
  return http.some(({ reply }) => reply)
    ? ['tp-good', 'Protected']
    : ['tp-busy', 'Ready for the first message'];
}

/** The badge counts every site, and the tab that sent a message may be long closed. */
function Elsewhere({ origin, waiting, delivered }: Report['elsewhere'][number]): ReactNode {
  if (waiting + delivered === 0) return null;
  return (
    <a className="row elsewhere" href={`?${new URLSearchParams({ site: origin })}`}>
      <span className="tp-clip grow">{hostOf(origin)}</span>
      <span className="tp-muted">{waiting > 0 ? `${waiting} waiting` : `${delivered} delivered`}</span>
      <ChevronRight size={16} aria-hidden />
    </a>
  );
}
