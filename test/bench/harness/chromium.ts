import { launch } from 'puppeteer-core';
import { CHROMIUM_ARGS, chromiumPath } from '../../support/browser.ts';
import { removeDir, scratchDir } from './scratch.ts';

/** Longer than any measurement. A page that hangs fails the run. */
const CALL_DEADLINE_MS = 120_000;

/**
 * Runs `use` with a Chromium that has a new profile on disk. Playwright always traces a page's network, which
 * would tax the peers' requests and not a SharedWorker's, so this is Puppeteer with tracing off.
 */
export async function withChromium(use) {
  const userDataDir = scratchDir();
  const browser = await launch({
    executablePath: chromiumPath(),
    userDataDir,
    // The sandbox is unavailable in most containers, and only the benchmark's own pages are loaded.
    args: [...CHROMIUM_ARGS, '--no-sandbox'],
    pipe: true,
    networkEnabled: false,
    issuesEnabled: false,
    protocolTimeout: CALL_DEADLINE_MS,
  });
  try {
    await leaveWorkersAlone(browser);
    return await use(browser);
  } finally {
    await browser.close();
    removeDir(userDataDir);
  }
}

/** Puppeteer would pause each new SharedWorker until it has attached, and that would count in a cold start. */
async function leaveWorkersAlone(browser) {
  const session = await browser.target().createCDPSession();
  await session.connection().send('Target.setAutoAttach', {
    autoAttach: true,
    waitForDebuggerOnStart: true,
    flatten: true,
    filter: [{ type: 'tab' }],
  });
}
