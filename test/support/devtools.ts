/** Opens the real DevTools window on a page, and drives the tabpost panel in it. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Frame, Page } from 'playwright';

// Makes Playwright attach to DevTools windows. It must be set before the browser is launched.
process.env.PW_CHROMIUM_ATTACH_TO_OTHER = '1';

async function found(find) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(50)) {
    const value = await find();
    if (value) return value;
  }
  throw new Error(`DevTools did not get as far as ${find}`);
}

export class Panel {
  window: Page;
  frame: Frame;
  /** What the panel threw. */
  readonly errors: Error[] = [];

  static async open(page: Page, size = { width: 1280, height: 640 }) {
    const panel = new Panel();
    const context = page.context();
    const before = new Set(context.pages());
    const session = await context.newCDPSession(page);
    const { targetInfo } = await session.send('Target.getTargetInfo');
    await session.detach();
    const root = await context.browser().newBrowserCDPSession();
    await root.send('Target.openDevTools', { targetId: targetInfo.targetId });
    await root.detach();
    panel.window = await found(() =>
      context.pages().find((each) => !before.has(each) && each.url().includes('devtools_app.html')),
    );
    panel.window.on(
      'pageerror',
      (error) => error.stack?.includes('chrome-extension:') && panel.errors.push(error),
    );
    await found(() => panel.show('tabpost').catch(() => false));
    await panel.window.evaluate(`import('./ui/legacy/legacy.js').then(({ DockController }) => {
      DockController.DockController.instance().setDockSide('undocked');
    })`);
    await panel.window.setViewportSize(size);
    // DevTools may still be starting, so the panel is selected until it is seen.
    panel.frame = await found(async () => {
      await panel.show('tabpost');
      const frame = panel.window.frames().find((each) => each.url().endsWith('/devtools-panel.html'));
      return (await frame?.locator('.guide, .tp-inspector').isVisible()) && frame;
    });
    return panel;
  }

  /** Switches to the DevTools panel whose id ends in `name`. The script is a string, or vitest would rewrite its import. */
  show(name: string) {
    return this.window.evaluate(`(async () => {
      const { InspectorView } = await import('./ui/legacy/legacy.js');
      const view = InspectorView.InspectorView.maybeGetInspectorViewInstance();
      const id = view?.tabbedPane.tabIds().find((id) => id.endsWith(${JSON.stringify(name)}));
      if (id) await view.showPanel(id);
      // While it starts, DevTools may select its default panel after this one.
      clearInterval(globalThis.keepSelected);
      if (id) globalThis.keepSelected = setInterval(() => view.tabbedPane.selectedTabId === id || view.showPanel(id), 200);
      return !!id;
    })()`);
  }

  /** Changes the theme as DevTools' own settings do. */
  setTheme(name: 'default' | 'dark') {
    return this.window.evaluate(`import('./core/common/common.js').then(({ Settings }) => {
      Settings.Settings.instance().moduleSetting('ui-theme').set('${name}');
    })`);
  }

  button(name: string) {
    return this.frame.getByRole('button', { name, exact: true });
  }

  tab(name: string) {
    return this.frame.getByRole('tab', { name });
  }

  grid(name = 'Entries') {
    return this.frame.getByRole('grid', { name });
  }

  row(text: string) {
    return this.grid()
      .getByRole('row')
      .filter({ has: this.frame.getByText(text, { exact: true }) });
  }

  get pane() {
    return this.frame.getByRole('complementary', { name: 'Entry' });
  }

  /** The rows that are drawn, each by its columns' titles. */
  rowsOf = (name: string) =>
    this.grid(name).evaluate((grid) => {
      const [titles, ...rows] = [...grid.querySelectorAll('[role=row]')].map((row) =>
        [...row.children].map((cell) => cell.textContent),
      );
      return rows.map((cells) => Object.fromEntries(cells.map((cell, index) => [titles[index], cell])));
    });

  rows = () => this.rowsOf('Entries');

  close() {
    return this.window.close();
  }
}
