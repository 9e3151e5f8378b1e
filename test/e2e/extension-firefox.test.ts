import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import { firefoxPath } from '../support/browser.ts';
import { buildExtension } from '../support/extension.ts';
import { Site } from '../support/extension-site.ts';

// CI must not pass for want of a browser.
test.skipIf(!firefoxPath() && !process.env.CI)(
  'Firefox holds a send through an outage, and delivers another after its tab has closed',
  async () => {
    const path = await buildExtension('firefox');
    const { id } = JSON.parse(readFileSync(join(path, 'manifest.json'), 'utf8')).browser_specific_settings
      .gecko;
    const uuid = randomUUID();
    const site = await Site.start();
    const folder = await mkdtemp(join(tmpdir(), 'tabpost-firefox-'));
    const browser = await puppeteer.launch({
      browser: 'firefox',
      executablePath: firefoxPath(),
      args: ['--remote-allow-system-access'],
      extraPrefsFirefox: {
        'extensions.webextensions.uuids': JSON.stringify({ [id]: uuid }),
        // Stands in for the user's "Allow".
        'extensions.webextOptionalPermissionPrompts': false,
      },
    });
    onTestFinished(async () => {
      await browser.close();
      await site.close();
      await rm(folder, { recursive: true });
    });
    await browser.installExtension(path);

    const options = await browser.newPage();
    // Firefox never reports the end of this navigation.
    options.goto(`moz-extension://${uuid}/options.html`).catch(() => undefined);
    await expect.poll(() => options.$('input[type=file]').catch(() => null)).not.toBeNull();
    const file = join(folder, 'rules.json');
    writeFileSync(
      file,
      JSON.stringify({ version: 1, sites: [{ origin: site.origin, rules: [site.chatRule()] }] }),
    );
    await (await options.$('input[type=file]')).uploadFile(file);
    await options.locator('button.tp-primary').click();
    await options.waitForSelector('button.tp-primary', { hidden: true });
    const badge = () => options.evaluate(() => browser.action.getBadgeText({}));

    const page = await browser.newPage();
    await page.goto(site.origin);
    await page.locator('input[name=name]').fill('ann');
    await page.keyboard.press('Enter');
    const say = async (text) => {
      await page.locator('input[name=text]').fill(text);
      await page.keyboard.press('Enter');
    };
    await page.waitForSelector('#compose', { visible: true });
    site.down();
    await say('held');
    await expect.poll(badge).toBe('1');
    site.up();
    await expect
      .poll(() => page.$$eval('#log li', (items) => items.map((item) => item.className + item.textContent)))
      .toEqual(['ann held']);

    site.down();
    await say('one');
    await say('two');
    await expect.poll(badge).toBe('2');
    await page.close();
    site.up();
    await expect.poll(badge).toBe('✓');
    await expect.poll(() => site.lines).toEqual(['ann: held', 'ann: one', 'ann: two']);
  },
);
