import type { Notice } from '../messages.ts';

const TONES = { waiting: '#4c7df0', good: '#2fa35c', warning: '#e0952b' };
const GOOD_NEWS_MS = 8000;
/** As properties, which a page's Content Security Policy allows, unlike a style sheet. */
const BOX = `all: initial; position: fixed; inset: 12px 0 auto; margin: auto; width: fit-content;
  z-index: 2147483647; display: flex; gap: 12px;
  align-items: start; box-sizing: border-box; max-width: min(380px, 100vw - 32px); padding: 12px 14px; border-radius: 8px;
  color-scheme: light dark; background: light-dark(#fff, #282828); color: light-dark(#1f1f1f, #e3e3e3);
  box-shadow: 0 0 0 1px #8884, 0 4px 16px #0004; font: 14px/1.4 system-ui, sans-serif;`;

let shown: HTMLElement | undefined;

/** One small notice at the top of the page, clear of most Send buttons. Without a notice, it takes that away. */
export function showNotice(notice: Notice | undefined): void {
  shown?.remove();
  if (!notice) return;
  const host = document.createElement('tabpost-notice');
  const box = Object.assign(document.createElement('div'), { role: 'status', popover: 'manual' });
  const words = document.createElement('span');
  const close = Object.assign(document.createElement('button'), { textContent: '×', ariaLabel: 'Dismiss' });
  box.style.cssText = `${BOX} border-inline-start: 4px solid ${TONES[notice.tone]};`;
  close.style.cssText =
    'border: 0; padding: 0 2px; background: none; color: inherit; font: 18px/1 system-ui; cursor: pointer;';
  close.onclick = () => host.remove();
  words.append(Object.assign(document.createElement('b'), { textContent: 'tabpost: ' }), notice.text);
  box.append(words, close);
  host.attachShadow({ mode: 'open' }).append(box);
  document.documentElement.append(host);
  box.showPopover();
  shown = host;
  if (notice.tone === 'good') setTimeout(() => host.remove(), GOOD_NEWS_MS);
}
