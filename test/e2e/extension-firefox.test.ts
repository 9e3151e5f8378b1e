/** The main kinds of site in Firefox, each set up through the popup. */
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { afterAll, beforeAll, describe, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { firefoxPath } from '../support/browser.ts';
import { buildExtension } from '../support/extension.ts';
import { Site } from '../support/extension-site.ts';
import { blog, jsonChat, streamingChat } from '../support/extension-stand-ins.ts';

const uuid = randomUUID();
const AWAY = 'Delivered while you were away';
let firefox;

async function say(page, text: string) {
  await page.bringToFront();
  await page.type('input[name=text], textarea', text);
  if (await page.$('#post')) await page.focus('#post');
  await page.keyboard.press('Enter');
}

/** Protects a new site of this kind, and confirms the rule that its first message teaches. */
async function learn(kind, secure: boolean) {
  const site = await Site.start(undefined, secure);
  onTestFinished(() => site.close());
  const made = kind(site);
  const popup = await firefox.newPage();
  // Firefox never reports the end of this navigation.
  popup.goto(`moz-extension://${uuid}/popup.html?site=${site.origin}`).catch(() => undefined);
  const shown = () => popup.$eval('main', (main) => main.textContent).catch(() => '');
  onTestFailed(async () => console.error(await shown(), site.log));
  const press = async (name) => {
    await expect.poll(shown).toContain(name);
    await popup.bringToFront();
    await popup.locator(`button::-p-text(${name})`).click();
    await expect.poll(shown).not.toContain(name);
    await popup.evaluate(() => browser.runtime.sendMessage({ service: 'settle', args: [] }));
  };
  const list = (name) =>
    popup.$$eval(`ul[aria-label="${name}"] li`, (items) =>
      items.map(
        (item) => `${item.querySelector('bdi').textContent}: ${item.querySelector('.tp-badge').textContent}`,
      ),
    );
  await press('Protect this site');
  const page = await firefox.newPage();
  await page.goto(`${site.origin}/app`);
  await say(page, 'first');
  await press('Protect these messages');

  async function leave(...texts) {
    site.down();
    for (const text of texts) await say(page, text);
    await expect.poll(() => list('Outbox')).toEqual(texts.map((text) => `${text}: Waiting`));
    await page.close();
    site.up();
    await expect.poll(() => list(AWAY)).toEqual(texts.map((text) => `${text}: Delivered`));
  }
  return { site, made, page, list, leave };
}

// CI must not pass for want of a browser.
describe.skipIf(!firefoxPath() && !process.env.CI)('in Firefox', () => {
  beforeAll(async () => {
    const path = await buildExtension('firefox');
    const { id } = JSON.parse(readFileSync(join(path, 'manifest.json'), 'utf8')).browser_specific_settings
      .gecko;
    firefox = await puppeteer.launch({
      browser: 'firefox',
      executablePath: firefoxPath(),
      acceptInsecureCerts: true,
      args: ['--remote-allow-system-access'],
      extraPrefsFirefox: {
        'extensions.webextensions.uuids': JSON.stringify({ [id]: uuid }),
        // Stands in for the user's "Allow".
        'extensions.webextOptionalPermissionPrompts': false,
      },
    });
    await firefox.installExtension(path);
  });
  afterAll(() => firefox?.close());

  test.each([
    ['HTTP/1.1', false],
    ['HTTPS with HTTP/2', true],
  ])('a form post over %s works as before, and arrives once after an outage', async (_, secure) => {
    const { site, made: comments, page, list, leave } = await learn(blog, secure);
    await say(page, 'healthy');
    await expect.poll(() => list('Recent sends')).toEqual(['healthy: Delivered', 'first: Text kept']);
    expect(await page.evaluate(() => location.hash)).toBe('#comment-2');
    await leave('away');
    expect(comments).toEqual(['first', 'healthy', 'away']);
    expect(site.received.at(-1).headers.origin).toBe(site.origin);
  });

  test('a streamed reply streams, Stop stops it, and a backlog passes a server that keeps connections alive', async () => {
    const { made: chat, page, leave } = await learn(streamingChat, false);
    chat.isPaced = true;
    await say(page, 'stopped');
    await expect.poll(() => page.evaluate(() => document.title)).toBe('data: one');
    await page.evaluate(() => controller.abort());
    await expect.poll(() => chat.stopped).toBe(1);
    chat.isPaced = false;
    await leave('a', 'b', 'c');
    expect(chat.prompts).toEqual(['first', 'stopped', 'a', 'b', 'c']);
  });

  test('a call is held through an outage, and a lost reply is in doubt', async () => {
    const { site, made: messages, page, list } = await learn(jsonChat, false);
    site.down();
    await say(page, 'held');
    await expect.poll(() => list('Outbox')).toEqual(['held: Waiting']);
    site.up();
    await expect.poll(() => page.evaluate(() => results)).toEqual([200, 200]);
    site.repliesToLose = 1;
    await say(page, 'unanswered');
    await expect.poll(() => list('Outbox')).toEqual(['unanswered: May have been sent']);
    expect(messages).toEqual(['first', 'held', 'unanswered']);
  });
});
