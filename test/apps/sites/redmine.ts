import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

const ROOT = '/usr/share/redmine';
const EMPTY_DATABASE = '/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default';
const SEED = `User.find_by_login('admin').update!(password: 'test-password', must_change_passwd: false)
  project = Project.create!(name: 'Notes', identifier: 'notes')
  Issue.create!(project: project, tracker: Tracker.first, author: User.find_by_login('admin'), subject: 'A task')`;

export async function redmine({ programs, front }) {
  programs.need(EMPTY_DATABASE, 'redmine redmine-sqlite thin');
  const path = join(programs.dir, 'database');
  copyFileSync(EMPTY_DATABASE, path);
  const env = {
    RAILS_ENV: 'production',
    DATABASE_URL: `sqlite3:${path}`,
    BUNDLE_GEMFILE: `${ROOT}/Gemfile`,
    RAILS_SERVE_STATIC_FILES: '1',
  };
  await programs.run('ruby', ['-C', ROOT, 'bin/rails', 'runner', SEED], env);
  front.target = await programs.serve(
    'ruby',
    (port) => ['-C', ROOT, '/usr/bin/rackup', '-E', 'production', '-o', '127.0.0.1', '-p', `${port}`],
    env,
  );

  return {
    'issue note': {
      async open(page) {
        await page.goto(`${front.origin}/my/account`);
        if (page.url().includes('/login')) {
          await page.locator('#username').fill('admin');
          await page.locator('#password').fill('test-password');
          await page.keyboard.press('Enter');
          await page.waitForURL(`${front.origin}/my/account`);
        }
        await page.goto(`${front.origin}/issues/1/edit`);
      },
      async send(page, text) {
        await page.locator('#issue_notes').fill(text);
        await page.locator('#issue-form [name=commit]').click({ noWaitAfter: true });
      },
      shows: (page, text) => page.locator('.journal .wiki', { hasText: text }),
      stored() {
        using database = new DatabaseSync(path, { readOnly: true, timeout: 10_000 });
        return JSON.stringify(database.prepare('SELECT notes FROM journals').all());
      },
    },
  };
}
