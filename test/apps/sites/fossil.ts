export async function fossil({ programs, front }) {
  programs.need('/usr/bin/fossil', 'fossil');
  const env = { FOSSIL_HOME: programs.dir, USER: 'ann' };
  const run = (...args) => programs.run('fossil', args, env);
  await run('init', 'repository');
  await run('user', 'password', 'ann', 'test-password', '-R', 'repository');
  front.target = await programs.serve(
    'fossil',
    (port) => ['server', 'repository', '--localhost', '--nojail', '--port', `${port}`],
    env,
  );

  async function open(page, path) {
    await page.goto(front.origin + path);
    if (!page.url().includes('/login')) return;
    await page.locator('#u').fill('ann');
    await page.locator('#p').fill('test-password');
    await page.keyboard.press('Enter');
    await page.waitForURL(front.origin + path);
  }
  const sql = (query) => run('sql', '-R', 'repository', query);

  return {
    'forum post': {
      open: (page) => open(page, '/forume1'),
      async prepare(page, text) {
        await page.locator('[name=title]').fill('A title');
        await page.locator('textarea').fill(text);
        await page.locator('[name=preview]').click();
        await page.locator('[name=submit]:enabled').waitFor();
        await page.waitForLoadState();
      },
      send: (page) => page.locator('[name=submit]').click({ noWaitAfter: true }),
      shows: (page, text) => page.locator('.forumSel', { hasText: text }),
      isSend: ({ body }) => body.includes('submit='),
      stored: () => sql('SELECT CAST(content(uuid) AS text) FROM blob'),
    },
    chat: {
      open: (page) => open(page, '/chat'),
      async send(page, text) {
        await page.locator('.chat-input-field:visible').fill(text);
        await page.locator('#chat-button-submit').click();
      },
      shows: (page, text) => page.locator('.message-widget-content', { hasText: text }),
      stored: () => sql('SELECT xmsg FROM chat'),
    },
  };
}
