/** The first layer: the text of whatever the user sends is kept, with no rule, and nothing else is. */
import { Server as SocketIo } from 'socket.io';
import { expect, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { confirmRule, press } from '../support/extension.ts';
import { shareExtension } from '../support/extension-fixture.ts';
import { composer, queueOf, recentOf, say } from '../support/extension-site.ts';

const world = shareExtension();
const kept = (...texts) => texts.map((text) => `${text}: Text kept`).reverse();

test('text is kept from a text area, a rich editor, a closed shadow root and frames, however it travels', async () => {
  const site = await world.site();
  site.pages['/frame'] = composer('');
  site.pages['/app'] = `
    <section><textarea onkeydown="if (event.key === 'Enter' && !event.shiftKey) { event.preventDefault(); this.value = '' }"></textarea></section>
    <section><div contenteditable id="rich"></div><span onclick="rich.replaceChildren()">Post</span></section>
    <section><div id="shadow"></div></section>
    <section><iframe id="blank" height="40"></iframe><button>Publish</button></section>
    <iframe src="/frame" name="inner"></iframe>
    <script>
      const root = shadow.attachShadow({ mode: 'closed' });
      root.innerHTML = '<input>';
      globalThis.focusShadow = () => root.firstChild.focus();
      blank.contentDocument.body.contentEditable = true;
    </script>`;
  const { popup, page } = await world.setUp(site);
  const { keyboard } = page;
  await page.locator('textarea').fill('two');
  await keyboard.press('Shift+Enter');
  await keyboard.type('lines, 離線 <b>');
  await keyboard.press('Enter');
  await page.locator('#rich').fill('from a rich editor');
  await page.getByText('Post').click();
  await expect.poll(() => recentOf(popup)).toHaveLength(2);
  await page.evaluate(() => focusShadow());
  await keyboard.type('in the shadow');
  await keyboard.press('Enter');
  await page.frameLocator('#blank').locator('body').click();
  await keyboard.type('in a blank frame');
  await page.getByRole('button', { name: 'Publish' }).click();
  await page.frame('inner').locator('input').fill('in a frame');
  await keyboard.press('Enter');
  await expect
    .poll(() => recentOf(popup))
    .toEqual(
      kept('two\nlines, 離線 <b>', 'from a rich editor', 'in the shadow', 'in a blank frame', 'in a frame'),
    );

  await popup.getByRole('searchbox').fill(' RICH  édit');
  await expect.poll(() => recentOf(popup)).toEqual(kept('from a rich editor'));
  await press(popup, 'Put back');
  await expect.poll(() => page.locator('#rich').innerText()).toBe('from a rich editor');
  await popup.getByRole('searchbox').fill('');
  await press(popup, 'Erase all');
  await press(popup, 'Really erase all');
  await expect.poll(() => recentOf(popup)).toEqual([]);
  await expect.poll(world.stored).not.toContain('shadow');
});

test('text is kept when the app sends as Enter comes up, with an emoji that is a picture, and not while composing', async () => {
  const site = await world.site();
  site.pages['/app'] = `<textarea onkeyup="if (event.key === 'Enter') this.value = ''"></textarea>
    <div contenteditable onkeydown="if (event.key === 'Enter') { event.preventDefault(); this.replaceChildren() }"><img alt="🎉"></div>
    ${composer('')}`;
  const { popup, page } = await world.setUp(site);
  await page.locator('textarea').fill('on the way up');
  await page.keyboard.press('Enter', { delay: 120 });
  await expect.poll(() => recentOf(popup)).toHaveLength(1);
  await page.locator('div').pressSequentially('Done');
  await page.keyboard.press('Enter');
  await expect.poll(() => recentOf(popup)).toHaveLength(2);
  await page.locator('input').focus();
  const session = await world.extension.context.newCDPSession(page);
  await session.send('Input.imeSetComposition', { text: 'にほん', selectionStart: 3, selectionEnd: 3 });
  await session.send('Input.dispatchKeyEvent', {
    type: 'rawKeyDown',
    key: 'Enter',
    windowsVirtualKeyCode: 229,
  });
  await page.keyboard.insertText('日本');
  await page.keyboard.press('Enter');
  await expect.poll(() => recentOf(popup)).toEqual(kept('on the way up', 'Done🎉', '日本'));
});

test('a password, a card, a code, a search and text that a script put there are never kept', async () => {
  const site = await world.site();
  const form = (fields) => `<form onsubmit="return false">${fields}<button>Go</button></form>`;
  site.pages['/app'] = [
    form('<input id="a" name="cc" autocomplete="cc-number"><input id="b" name="holder">'),
    form('<input id="c" autocomplete="one-time-code">'),
    form('<input id="d" name="anything">'),
    form('<input id="e" type="search">'),
    form('<input id="h" name="code" placeholder="Code from the text message">'),
    form('<label for="i">\n<span>Passwort</span></label><input id="i">'),
    form('<input id="j" name="MainContent_txtCode"><textarea id="k" name="token"></textarea>'),
    form('<textarea>SECRET-prefilled</textarea>'),
    form('<input id="f" name="who"><input id="g" type="password" oninput="this.type = `text`">'),
    composer(''),
  ].join('');
  const { popup, page } = await world.setUp(site);
  for (const id of 'abcdehijkfg')
    await page.locator(`#${id}`).fill(id === 'd' ? '4242 4242 4242 4242' : `SECRET-${id}`);
  for (const button of await page.getByRole('button').all()) await button.click();
  await say(page, 'only this');
  await expect.poll(() => recentOf(popup)).toEqual(kept('only this'));
  expect(await world.stored()).not.toMatch(/SECRET|4242 /);
});

test('of a comment with a name typed after it, and of a chat that sends its history, the text is the one just sent', async () => {
  const site = await world.site();
  site.pages['/comment'] =
    `<form onsubmit="fetch('/raw/comment', { method: 'POST', body: new FormData(this) }); return false">
    <textarea name="comment"></textarea><input name="author"><button>Post</button></form>`;
  site.pages['/app'] = composer(`(globalThis.all ??= []).push({ role: 'user', content: text });
    return json('/raw/chat', { messages: all })`);
  const { popup, page } = await world.learn(site, (page) => say(page, 'The first question'));
  site.down();
  await say(page, 'The second question');
  await expect.poll(() => queueOf(popup)).toEqual(['The second question: Waiting']);
  site.up();
  await expect.poll(() => page.evaluate(() => results)).toEqual([200, 200]);

  await page.goto(`${site.origin}/comment`);
  await page.locator('textarea').fill('Hi');
  await page.locator('input').fill('A name that is longer');
  await page.keyboard.press('Enter');
  await popup.locator('blockquote').getByText('Hi', { exact: true }).waitFor();
  await world.extension.context.grantPermissions(['clipboard-read', 'clipboard-write']);
  await popup.bringToFront();
  await press(popup, 'Copy text');
  await page.bringToFront();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe('Hi');
});

test("a socket's login frame is never kept, an echo in other words is no alarm, and a dead link is one", async () => {
  const site = await world.site();
  site.pages['/app'] = composer(
    `socket.send('<message><body>' + text + '</body></message>')`,
  ).concat(`<script>
    const socket = new WebSocket('/xmpp');
    socket.onopen = () => { socket.send('<auth>SECRET-password</auth>'); document.title = 'open' };
    socket.onmessage = ({ data }) => { window.answer = data };
  </script>`);
  const heard = [];
  new WebSocketServer({ server: site.server }).on('connection', (socket) =>
    socket.on('message', (data) => {
      heard.push(`${data}`);
      if (data.includes('swallowed')) socket.terminate();
      else socket.send(data.includes('/me ') ? '<action/>' : `${data}`.replace('SECRET-password', ''));
    }),
  );
  const open = (page) => page.waitForFunction(() => document.title === 'open');
  const { popup, page } = await world.learn(site, (page) => open(page).then(() => say(page, 'hello there')));
  await open(await page.reload().then(() => page));
  await say(page, '/me waves');
  // Or cutting the link could drop this answer too.
  await page.waitForFunction(() => window.answer === '<action/>');
  await say(page, 'swallowed whole');
  await expect
    .poll(() => queueOf(popup, 'May not have arrived'))
    .toEqual(['swallowed whole: May not have arrived']);
  expect(await recentOf(popup)).toEqual(kept('hello there', '/me waves'));
  await expect.poll(world.badge).toBe('1');
  expect(heard).toHaveLength(5);
  expect(await world.stored()).not.toContain('SECRET');
});

test("Socket.IO's polling teaches no rule, and its frames are confirmed by their acknowledgement", async () => {
  const site = await world.site();
  const connect = (transport) => `<script src="/socket.io/socket.io.js"></script>
    <script>const socket = io({ transports: ['${transport}'], auth: { token: 'SECRET-token' } })</script>
    ${composer(`return socket.emitWithAck('input', { text })`)}`;
  Object.assign(site.pages, { '/app': connect('polling'), '/ws': connect('websocket') });
  const io = new SocketIo(site.server).on('connection', (socket) =>
    socket.on('input', (_, done) => done('ok')),
  );
  const { popup, page } = await world.setUp(site);
  const send = async (text) => {
    await page.waitForFunction(() => socket.connected);
    await say(page, text);
    await page.waitForFunction(() => results.length > 0);
  };
  await send('by polling');
  await page.goto(`${site.origin}/ws`);
  await send('by socket');
  await expect.poll(() => popup.locator('blockquote').allInnerTexts()).toEqual(['by socket']);
  await confirmRule(popup);
  await popup.getByText('Warns if the connection drops').waitFor();
  expect(await recentOf(popup)).toEqual(kept('by polling', 'by socket'));
  expect(await world.stored()).not.toContain('SECRET');
  await page.close();
  io.disconnectSockets(true);
});

test('a frame from another site is offered in the popup, and is kept once it is allowed', async () => {
  const [site, widget] = [await world.site(), await world.site('localhost')];
  widget.pages['/frame'] = composer(`return json('/raw/say', { text })`);
  site.pages['/app'] = `<iframe name="widget" src="${widget.origin}/frame"></iframe>`;
  const { popup, page } = await world.setUp(site);
  const type = async (text) => {
    await page.frame('widget').locator('input').click();
    await page.keyboard.type(`${text}\n`);
  };
  await type('unseen');
  await world.extension.allow(widget.origin);
  await press(popup, 'Protect that part too');
  await popup.getByText('Part of this page').waitFor({ state: 'detached' });
  await popup.evaluate(() => chrome.runtime.sendMessage({ service: 'settle', args: [] }));
  await page.reload();
  await type('seen');
  await confirmRule(popup);
  widget.down();
  await type('waits');
  await expect.poll(() => queueOf(popup)).toEqual(['waits: Waiting']);
  await page.close();
  widget.up();
  await expect.poll(() => widget.bodies.at(-1)).toBe('{"text":"waits"}');
  expect(widget.received.at(-1).headers.origin).toBe(widget.origin);
});
