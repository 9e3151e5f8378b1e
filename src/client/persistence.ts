/** An ordinary send is confirmed well within this. */
const WAITED_MS = 1000;

/**
 * Asks the browser not to evict the site's storage, once entries have waited. Give the result each new count of
 * waiting entries.
 */
export function persistWhenWaiting(): (waiting: number) => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  let asked = false;
  const ask = () => {
    asked = true;
    // Chromium and WebKit decide silently. Gecko, the one engine with no vendor, would prompt the user.
    if (navigator.vendor) navigator.storage?.persist?.().catch(() => undefined);
  };
  return (waiting) => {
    if (waiting > 0 && !asked) {
      timer ??= setTimeout(ask, WAITED_MS);
    } else {
      clearTimeout(timer);
      timer = undefined;
    }
  };
}
