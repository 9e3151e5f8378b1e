// These spend their time waiting, so they wait together.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Example } from '../package/example.ts';
import { Browser } from '../support/browser.ts';
import { startChatServer } from '../support/chat-server.ts';
import { hasNginx, startNginx } from '../support/nginx.ts';
import { TcpProxy } from '../support/proxy.ts';
import { Site } from '../support/site.ts';

let browser;
beforeAll(async () => {
  // nginx has a certificate of its own making.
  browser = await Browser.launch({ args: ['--ignore-certificate-errors'] });
});
afterAll(() => browser.close());

test
  .runIf(hasNginx('the test of wss on a slow link'))
  .concurrent('wss connects and sends at a round trip of 2 s', async ({ onTestFinished }) => {
    const server = await startChatServer();
    const nginx = await startNginx(
      `location / {
      proxy_pass ${server.url};
      proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection upgrade;
    }`,
      { tls: true, onFinished: onTestFinished },
    );
    const link = await TcpProxy.start(nginx.port);
    // A proxy can't delay TCP's own handshake, so TLS and the upgrade alone take the 6 s that all three would.
    link.delayMs = 1500;
    const site = await Site.start({ SOCKET_URL: `wss://127.0.0.1:${link.port}/sync`, UPLOAD_URL: '' });
    onTestFinished(() => Promise.all([site.close(), link.close(), server.stop()]));

    const tab = await browser.context.newPage();
    await tab.goto(site.url);
    await tab.evaluate(() => void chat.send({ text: 'from afar' }));
    await expect.poll(() => server.texts('general'), { timeout: 60_000 }).toEqual(['from afar']);
  });

test.concurrent('the Socket.IO example gives up a handshake that hangs', async ({ onTestFinished }) => {
  const example = await Example.start('socket-io');
  onTestFinished(() => example.close());
  example.losingUpdates = true;
  const tab = await browser.context.newPage();
  await tab.goto(example.url);
  await expect.poll(() => example.lost).toBeGreaterThan(0);
  example.losingUpdates = false;
  // Socket.IO's own deadline for this step is 20 s, and it has none for the later ones.
  await expect.poll(() => tab.getByRole('status').textContent(), { timeout: 18_000 }).toBe('online');
});
