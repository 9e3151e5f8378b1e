/** What the extension has stored: it survives an upgrade and careless edits, and goes when the user says so. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { importSites, press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { awayOf, post, queueOf, say } from '../support/extension-site.ts';
import { readForm } from '../support/extension-stand-ins.ts';

const world = shareExtension();

async function writeDatabases(databases) {
  const file = (value) =>
    value.$bytes ? new File([Uint8Array.fromBase64(value.$bytes)], value.name) : value;
  for (const { name, version, stores } of databases) {
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const { name, keyPath, records } of stores) {
        const store = opening.result.createObjectStore(name, { keyPath });
        for (const [key, value] of records) store.put(file(value), keyPath ? undefined : key);
      }
    };
    await new Promise((onsuccess, onerror) => Object.assign(opening, { onsuccess, onerror }));
    opening.result.close();
  }
}

/** The databases of release 0.1.0, as its own build left them in an outage, moved to this site and this time. */
function released(site) {
  const text = readFileSync(new URL('../fixtures/extension-0.1.0.json', import.meta.url), 'utf8');
  const ageMs = Date.now() - JSON.parse(text).takenAt;
  const moved = text
    .replaceAll('://SITE', site.origin.slice('http'.length))
    .replace(/\b\d{13}\b/g, (time) => +time + ageMs);
  return JSON.parse(moved).databases;
}

async function exportedRules(options) {
  const [download] = await Promise.all([options.waitForEvent('download'), press(options, 'Export')]);
  return JSON.parse(Buffer.concat(await (await download.createReadStream()).toArray())).sites[0].rules;
}

test('the rules, entries and notices of release 0.1.0 go on working', async () => {
  const { extension } = world;
  const site = await world.protectedSite(() => []);
  await extension.context.addCookies([
    { name: 'session', value: 'ann', url: site.origin, httpOnly: true, expires: Date.now() / 1000 + 3600 },
  ]);
  const page = await extension.open('manifest.json');
  await extension.optionsPage.close();
  await extension.kill('background_page', 'offscreen');
  await extension.kill('shared_worker').catch(() => undefined);
  const session = await extension.context.newCDPSession(page);
  await session.send('Storage.clearDataForOrigin', { origin: extension.origin, storageTypes: 'indexeddb' });
  await page.evaluate(writeDatabases, released(site));
  site.down();
  await extension.restart();

  const waiting = ['first', 'second, 離線', 'photo'];
  const popup = await world.expectQueue(
    site,
    'in doubt: May have been sent',
    ...waiting.map((text) => `${text}: Waiting`),
  );
  site.up();
  await expect
    .poll(() => awayOf(popup))
    .toEqual(['delivered while away', ...waiting].map((text) => `${text}: Delivered`));
  expect(await queueOf(popup)).toEqual(['in doubt: May have been sent']);
  expect(site.bodies.slice(0, -1).map((body) => JSON.parse(body).text)).toEqual(['first', 'second, 離線']);
  expect(site.received[0].headers).toMatchObject({ cookie: 'session=ann', 'x-csrf-token': 'token' });
  expect([...(await (await readForm(site.received[2])).get('file').bytes())]).toEqual([0, 255, 13]);

  const opened = await site.open(extension.context);
  site.down();
  await post(opened, '/raw/send', { room: 'a', text: 'new' });
  await expect.poll(() => queueOf(popup)).toContain('new: Waiting');
  expect(await exportedRules(await extension.options())).toMatchObject([
    { name: 'Raw', lane: 'body.room' },
    { name: 'Matrix', dedupWindowSeconds: 1800, maxAgeSeconds: 600 },
    { name: 'Matrix, encrypted' },
    { name: 'Live', kind: 'socket' },
  ]);
});

test('an edited-out host loses its permission, and Stop protecting leaves nothing', async () => {
  const { extension } = world;
  const api = await world.site('localhost');
  const identity = { url: '/api/me', user: 'body.name' };
  const site = await world.protectedSite((site) => [site.chatRule({ identity }), api.rawRule()]);
  const options = await extension.options();
  const hosts = () => options.evaluate(async () => (await chrome.permissions.getAll()).origins);
  await importSites(options, [{ origin: site.origin, rules: [site.chatRule({ identity })] }]);
  await expect.poll(hosts).toEqual(['*://127.0.0.1/*']);

  const page = await site.signIn(extension.context, 'ann');
  site.down();
  await say(page, 'waiting');
  const popup = await world.expectQueue(site, 'waiting: Waiting');
  // A worker that is slow to end opens its database again.
  await extension.inWorker(
    site.origin,
    `{ const end = close; self.close = () => setTimeout(() => end(), 500); }`,
  );
  await press(popup, 'Stop protecting');
  await press(popup, 'Erase and stop');
  await expect.poll(hosts).toEqual([]);
  expect(await world.stored()).toBe('tabpost-extension{}');
  const left = () =>
    Promise.all([
      chrome.scripting.getRegisteredContentScripts(),
      chrome.declarativeNetRequest.getDynamicRules(),
    ]);
  await expect.poll(() => options.evaluate(left)).toEqual([[], []]);
});

test('Save in an editor that was opened before a rule was added keeps it, and Deny changes nothing', async () => {
  const { extension } = world;
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const options = await extension.options();
  await press(options, 'Edit rules');
  const other = await extension.open('options.html');
  await importSites(other, [{ origin: site.origin, rules: [site.rawRule(), site.chatRule()] }]);
  await press(options, 'Save');
  await options.getByRole('button', { name: 'Edit rules' }).waitFor();
  expect(await exportedRules(options)).toEqual([site.rawRule(), site.chatRule()]);

  const page = await site.open(extension.context);
  site.down();
  const call = await post(page, '/raw/send', { text: 'patient' });
  await world.expectQueue(site, 'patient: Waiting');
  await other.evaluate(() => Object.assign(chrome.permissions, { request: async () => false }) && undefined);
  await press(other, 'Edit rules');
  await other
    .getByRole('textbox')
    .fill(JSON.stringify([site.rawRule({ url: 'http://denied.localhost/send' })]));
  await press(other, 'Save');
  await other.getByText('Nothing was changed').waitFor();
  site.up();
  expect(await call.outcome()).toBe('200 {"n":1}');
});

test('a message whose site has lost its access says so, and goes out once that is given back', async () => {
  const site = await world.protectedSite((site) => [site.rawRule()]);
  const page = await site.open(world.extension.context);
  site.down();
  await post(page, '/raw/send', { text: 'patient' });
  const popup = await world.expectQueue(site, 'patient: Waiting');
  await page.close();
  await popup.evaluate(() => chrome.permissions.remove({ origins: ['*://127.0.0.1/*'] }));
  await popup.getByText('has lost its access').waitFor();
  site.up();
  await press(popup, 'Allow access');
  await expect.poll(() => awayOf(popup)).toEqual(['patient: Delivered']);
});
