import { defaultClientConditions } from 'vite';
import { defineConfig } from 'wxt';

/** docs/extension.md gives the reason for each. */
const PERMISSIONS = [
  'activeTab',
  'alarms',
  'cookies',
  'declarativeNetRequestWithHostAccess',
  'notifications',
  'scripting',
  'unlimitedStorage',
];

export default defineConfig({
  modules: ['@wxt-dev/module-react'],
  imports: false,
  manifestVersion: 3,
  dev: { server: { host: '127.0.0.1' } },
  zip: { excludeSources: ['docs/**', 'examples/**', 'test/**', 'test-results/**', 'dist/**'] },
  vite: ({ browser }) => ({
    define: { BACKGROUND_IS_HOST: browser === 'firefox' },
    resolve: { conditions: ['tabpost-source', ...defaultClientConditions] },
  }),
  manifest: ({ browser }) => ({
    name: 'tabpost',
    description: 'What you send on a site you choose survives an outage, a closed tab and a browser restart.',
    optional_host_permissions: ['*://*/*'],
    incognito: 'not_allowed',
    ...(browser === 'firefox'
      ? {
          permissions: PERMISSIONS,
          browser_specific_settings: {
            gecko: {
              id: '{6f1d3c52-8a47-4b0e-9d35-2c7e5a91b4f8}',
              strict_min_version: '140.0',
              // It sends a user's message on to its own site, with that site's credentials. See docs/privacy.md.
              data_collection_permissions: {
                required: ['personalCommunications', 'websiteContent', 'authenticationInfo'],
              },
            },
          },
        }
      : { permissions: [...PERMISSIONS, 'offscreen'], minimum_chrome_version: '140' }),
  }),
});
