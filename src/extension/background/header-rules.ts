import { type Browser, browser } from 'wxt/browser';
import type { Disguise } from '../services.ts';

type HeaderRule = Omit<Browser.declarativeNetRequest.Rule, 'id'>;

/**
 * Makes the host's requests carry what the page's would. `fetch` can't set these headers, so the host picks them
 * by a fragment on the URL, which never leaves the browser. While any rule exists, Chromium slows every request.
 */
export async function setHeaderRules(disguises: Disguise[]): Promise<void> {
  const own = { initiatorDomains: [location.hostname] };
  const set = (condition: HeaderRule['condition'], headers: Record<string, string>): HeaderRule => ({
    priority: 3,
    condition: { ...own, ...condition },
    action: {
      type: 'modifyHeaders',
      requestHeaders: Object.entries(headers).map(([header, value]) => ({ header, value, operation: 'set' })),
    },
  });
  const rules = disguises.flatMap(({ mark, from, to, referrer, method }): HeaderRule[] => {
    const urlFilter = `|${to}/*${mark}|`;
    return [
      set(
        { urlFilter },
        { Origin: from, Referer: referrer, ...(from === to && { 'Sec-Fetch-Site': 'same-origin' }) },
      ),
      set({ urlFilter, requestMethods: ['options'] }, { 'Access-Control-Request-Method': method }),
      { priority: 2, condition: { ...own, urlFilter }, action: { type: 'allow' } },
    ];
  });
  if (rules.length > 0) {
    rules.push(
      // Chromium repeats a POST by itself when a connection that it has reused is reset.
      set({ resourceTypes: ['xmlhttprequest'] }, { Connection: 'close' }),
      // A 307 would otherwise carry the body, with the extension's rights, to another origin.
      {
        priority: 1,
        condition: { ...own, requestMethods: ['post', 'put', 'patch'] },
        action: { type: 'block' },
      },
    );
  }
  const { declarativeNetRequest } = browser;
  await declarativeNetRequest.updateDynamicRules({
    removeRuleIds: (await declarativeNetRequest.getDynamicRules()).map(({ id }) => id),
    addRules: rules.map((rule, index) => ({ ...rule, id: index + 1 })),
  });
}
