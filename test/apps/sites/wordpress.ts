import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';

const PACKAGES =
  'wordpress wordpress-theme-twentytwentythree php-cli php-mysql mariadb-server-core mariadb-client-core';

export async function wordpress({ programs, front }) {
  for (const path of ['/usr/share/wordpress', '/usr/sbin/mariadbd']) programs.need(path, PACKAGES);
  const [root, data, socket] = ['site', 'data', 'socket'].map((name) => join(programs.dir, name));
  await programs.run('cp', ['-rL', '/usr/share/wordpress', root]);
  mkdirSync(data);
  const dbPort = await programs.serve('/usr/sbin/mariadbd', (port) => [
    ...['--no-defaults', '--skip-grant-tables', '--bind-address=127.0.0.1', `--port=${port}`],
    ...[`--datadir=${data}`, `--socket=${socket}`, `--user=${userInfo().username}`],
  ]);
  const sql = (query) =>
    programs.run('mariadb', ['--no-defaults', '-S', socket, '--default-character-set=utf8mb4', '-Ne', query]);
  await sql('CREATE DATABASE wp');
  const settings = {
    DB_NAME: 'wp',
    DB_USER: 'root',
    DB_PASSWORD: '',
    DB_HOST: `127.0.0.1:${dbPort}`,
    DB_CHARSET: 'utf8mb4',
    WP_HOME: front.origin,
    WP_SITEURL: front.origin,
    WP_HTTP_BLOCK_EXTERNAL: true,
    DISABLE_WP_CRON: true,
  };
  const defines = Object.entries(settings).map(
    ([name, value]) => `define('${name}', ${JSON.stringify(value)});`,
  );
  writeFileSync(
    join(root, 'wp-config.php'),
    `<?php ${defines.join('\n')} $table_prefix = 'wp_'; require_once ABSPATH . 'wp-settings.php';`,
  );
  mkdirSync(join(root, 'wp-content/mu-plugins'));
  writeFileSync(
    join(root, 'wp-content/mu-plugins/test.php'),
    `<?php add_filter('pre_wp_mail', '__return_true'); add_filter('wp_is_comment_flood', '__return_false', 99);
     add_filter('pre_http_request', fn() => new WP_Error('offline')); add_filter('pre_option_show_avatars', '__return_zero');`,
  );
  await programs.run('php', [
    '-r',
    `define('WP_INSTALLING', true); require '${root}/wp-load.php'; require ABSPATH . 'wp-admin/includes/upgrade.php';
     wp_install('Blog', 'admin', 'admin@blog.test', false, '', 'test-password');`,
  ]);
  front.target = await programs.php(root);

  async function openAsAdmin(page, path) {
    await page.goto(front.origin + path);
    if (!page.url().includes('wp-login')) return;
    await page.waitForFunction(() => document.activeElement.id === 'user_login');
    await page.locator('#user_login').fill('admin');
    await page.locator('#user_pass').fill('test-password');
    await page.keyboard.press('Enter');
    await page.waitForURL(front.origin + path);
  }
  const comments = () => sql('SELECT comment_content FROM wp.wp_comments');

  return {
    'comment form': {
      open: (page) => page.goto(`${front.origin}/?p=1`),
      async send(page, text) {
        await page.locator('#comment').fill(text);
        await page.locator('#author').fill('Ann Reader');
        await page.locator('#email').fill('ann@blog.test');
        await page.locator('#submit').click({ noWaitAfter: true });
      },
      shows: (page, text) => page.locator('.wp-block-comment-content', { hasText: text }),
      stored: comments,
    },
    'admin reply': {
      open: (page) => openAsAdmin(page, '/wp-admin/edit-comments.php'),
      async send(page, text) {
        await page.locator('#comment-1').hover();
        await page.locator('#comment-1 .reply button').click();
        await page.locator('#replycontent').fill(text);
        await page.locator('#replysubmit .save').click();
      },
      shows: (page, text) => page.locator('.column-comment p', { hasText: text }),
      stored: comments,
    },
    editor: {
      async open(page) {
        await openAsAdmin(page, '/wp-admin/post.php?post=1&action=edit');
        await page.waitForSelector('p[data-type="core/paragraph"]');
        await page.evaluate(() =>
          wp.data.dispatch('core/preferences').set('core/edit-post', 'welcomeGuide', false),
        );
      },
      async send(page, text) {
        await page.locator('p[data-type="core/paragraph"]').first().fill(text);
        await page.getByRole('button', { name: 'Update', exact: true }).click();
      },
      shows: (page) => page.locator('.components-snackbar', { hasText: 'Post updated' }),
      isSend: ({ url }) => !url.includes('autosaves'),
      stored: () => sql("SELECT post_content FROM wp.wp_posts WHERE post_name = '1-revision-v1'"),
    },
  };
}
