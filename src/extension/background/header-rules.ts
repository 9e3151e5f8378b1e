import { type Browser, browser } from 'wxt/browser';
import { mark } from '../marks.ts';

const METHODS = ['POST', 'PUT', 'PATCH'];

/** Makes the worker's requests for a site carry what that site's pages would. No other request is changed. */
export async function setHeaderRules(origins: string[]): Promise<void> {
  const rules = origins.flatMap((site) => {
    const fromSite = {
      Origin: site,
      Referer: `${site}/`,
      // Chromium repeats a POST by itself when a connection that it has reused is reset.
      Connection: 'close',
    };
    return [
      headerRule(mark(site, 'request'), fromSite),
      headerRule(`|${site}/*${mark(site, 'request')}`, { 'Sec-Fetch-Site': 'same-origin' }),
      ...METHODS.map((method) =>
        headerRule(mark(site, `preflight-${method}`), {
          ...fromSite,
          'Access-Control-Request-Method': method,
        }),
      ),
    ];
  });
  const { declarativeNetRequest } = browser;
  await declarativeNetRequest.updateDynamicRules({
    removeRuleIds: (await declarativeNetRequest.getDynamicRules()).map(({ id }) => id),
    addRules: rules.map((rule, index) => ({ ...rule, id: index + 1 })),
  });
}

function headerRule(
  ending: string,
  headers: Record<string, string>,
): Omit<Browser.declarativeNetRequest.Rule, 'id'> {
  return {
    condition: { urlFilter: `${ending}|`, initiatorDomains: [location.hostname] },
    action: {
      type: 'modifyHeaders',
      requestHeaders: Object.entries(headers).map(([header, value]) => ({ header, value, operation: 'set' })),
    },
  };
}
