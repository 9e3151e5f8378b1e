/** The panel in the real DevTools window, on a site that the extension protects. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { PlainApp } from '../../examples/plain-app/app.ts';
import { Panel } from '../support/devtools.ts';
import { Extension } from '../support/extension.ts';

test("a protected site's stuck entry is explained and fixed, whichever worker stops meanwhile", async () => {
  const app = new PlainApp();
  let hangUp: PromiseWithResolvers<void> | undefined;
  const server = createServer((request, response) => {
    if (hangUp && request.method === 'POST') request.socket.destroy();
    else if (hangUp && request.method !== 'GET') void hangUp.promise.then(() => response.end());
    else app.handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const extension = await Extension.launch();
  onTestFinished(async () => {
    await extension.close();
    server.close();
  });
  const delivered = () => app.messages.map(({ text }) => text);

  const page = await extension.context.newPage();
  await page.goto(origin);
  await page.getByLabel('Your name').fill('ann');
  await page.keyboard.press('Enter');
  const send = async (text) => {
    await page.getByLabel('Message').fill(text);
    await page.getByLabel('Message').press('Enter');
  };
  const panel = await Panel.open(page);
  await panel.frame.getByText('No outbox to inspect').waitFor();
  await extension.protect(origin, [
    { name: 'Chat', method: 'POST', url: `${origin}/api/messages`, text: 'body.text' },
  ]);
  await panel.frame.getByText('The outbox is empty').waitFor();
  await page.reload();

  hangUp = Promise.withResolvers();
  await send('one');
  await send('two');
  await expect.poll(panel.rows).toHaveLength(2);
  hangUp.resolve();
  const stuck = [
    { Entry: 'one', State: 'Unknown', Why: expect.stringMatching(/^It may have reached the server/) },
    { Entry: 'two', State: 'Queued', Why: expect.stringMatching(/^Behind one that may have been sent/) },
  ];
  await expect.poll(panel.rows).toMatchObject(stuck);
  hangUp = undefined;

  await panel.tab('Connection').click();
  const epoch = async () =>
    Number(/Epoch\s+(\d+)/.exec(await panel.frame.getByRole('tabpanel').innerText())?.[1]);
  const before = await epoch();
  await extension.kill('service_worker');
  await extension.kill('shared_worker');
  await expect.poll(epoch).toBeGreaterThan(before);
  await panel.tab('Outbox').click();
  await expect.poll(panel.rows).toMatchObject(stuck);

  await panel.row('two').click();
  await panel.button('Show that one').click();
  await expect.poll(() => panel.pane.innerText()).toMatch(/x-csrf-token: "\[redacted\]".*text: "one"/s);
  const [[cookie, { csrf }]] = app.sessions;
  expect(await panel.frame.content()).not.toMatch(new RegExp(`${cookie}|${csrf}`));
  await panel.button('Send again').click();
  await expect.poll(delivered).toEqual(['one', 'two']);
  await expect.poll(panel.rows).toMatchObject([{ State: 'Sent' }, { State: 'Sent' }]);

  await panel.frame.getByLabel('Offline').check();
  await panel.frame.locator('.tp-standing').getByText('Offline').waitFor();
  await send('three');
  await expect.poll(() => panel.grid().innerText()).toContain('Offline is being simulated.');
  expect(delivered()).toEqual(['one', 'two']);
  await panel.close();
  await expect.poll(delivered).toEqual(['one', 'two', 'three']);
  expect(panel.errors).toEqual([]);
});
