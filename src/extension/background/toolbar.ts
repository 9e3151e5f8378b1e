import { browser } from 'wxt/browser';
import type { Services, Summary } from '../services.ts';
import { getSite } from '../store.ts';

const COLOURS = { waiting: '#2457d6', needsUser: '#b3261e', delivered: '#17753c' };

export async function showBadge({ waiting, needsUser, delivered, proposals }: Summary): Promise<void> {
  const [text, words, color] =
    waiting > 0
      ? [`${waiting}`, `${waiting} waiting`, needsUser ? COLOURS.needsUser : COLOURS.waiting]
      : proposals > 0
        ? ['?', 'a rule to confirm', COLOURS.waiting]
        : delivered > 0
          ? ['✓', `${delivered} delivered while you were away`, COLOURS.delivered]
          : ['', '', COLOURS.waiting];
  await Promise.all([
    browser.action.setBadgeText({ text }),
    browser.action.setBadgeBackgroundColor({ color }),
    browser.action.setBadgeTextColor({ color: '#ffffff' }),
    browser.action.setTitle({ title: words ? `tabpost: ${words}` : 'tabpost' }),
  ]);
}

/** The id is the origin, so a site has one notification at a time and a click knows what to open. */
export const notify: Services['notify'] = async (origin, words) => {
  if (!words) return void (await browser.notifications.clear(origin));
  const { title, message } = words;
  const iconUrl = new URL('/icon/128.png', location.href).href;
  await browser.notifications.create(origin, {
    type: 'basic',
    iconUrl,
    title,
    message: `${new URL(origin).host}: ${message}`,
  });
};

export function openQueue(origin: string): void {
  void browser.tabs.create({ url: `/popup.html?${new URLSearchParams({ site: origin })}` });
  void browser.notifications.clear(origin);
}

/** Over a site that is being set up, so that its user sees the next step. */
export async function reopenPopup(): Promise<void> {
  const [tab] = await browser.tabs.query({ active: true, lastFocusedWindow: true });
  const site = await getSite(URL.parse(tab?.url ?? '')?.origin ?? '');
  // It is refused if the popup is still open, and by browsers that want a click for it.
  if (site) await browser.action.openPopup().catch(() => undefined);
}
