/** The guides' own files, in projects that have installed the packed tarball. */
import { afterAll, beforeAll, describe, expect, onTestFinished, vi } from 'vitest';
import { filesOf, readText, samplesOf } from '../docs/samples.ts';
import { freePort } from '../package/consumer.ts';
import { test } from '../support/fixtures.ts';
import { driveThroughOutage, enter, rows } from './stacks/outage.ts';
import { Project, removeProjects } from './stacks/project.ts';

const NEXT = 'node_modules/next/dist/bin/next';
const VITE = 'node_modules/vite/bin/vite.js';

vi.setConfig({ testTimeout: 600_000 });
afterAll(removeProjects);

const todoFiles = (folder: string) =>
  Object.fromEntries(
    ['todos.ts', 'todos-module.ts'].map((name) => [
      `${folder}/${name}`,
      readText(`examples/next/lib/${name}`),
    ]),
  );

/** Each run has its own origin and database. */
async function useFreePorts(project: Project) {
  const [PORT, API_PORT] = await Promise.all([freePort(), freePort()]);
  Object.assign(project.env, { HOST: '127.0.0.1', PORT, API_PORT, DATABASE: `${PORT}.db` });
  return { port: PORT, url: `http://127.0.0.1:${PORT}/` };
}

describe('the React guide', () => {
  test("it runs on React 18 in Vite's dev server, against the server that it names", async ({ browser }) => {
    const [apiPort, port] = await Promise.all([freePort(), freePort()]);
    const server = `${samplesOf('docs/server.md')[0].code}console.log('Listening');`;
    const files = Object.entries({ ...filesOf('docs/react.md'), 'server.mjs': server });
    const project = await Project.install(
      'test/apps/stacks/react',
      Object.fromEntries(files.map(([name, code]) => [name, code.replace('3000', apiPort)])),
    );
    await project.serve(/Listening/, 'server.mjs');
    await project.serve(/Local/, VITE, '--host=127.0.0.1', `--port=${port}`);

    const tabs = [await browser.context.newPage(), await browser.context.newPage()];
    onTestFinished(() => Promise.all(tabs.map((tab) => tab.close())));
    const expectLines = (tab, lines) => expect.poll(() => tab.locator('p').allInnerTexts()).toEqual(lines);
    for (const tab of tabs) {
      await tab.goto(`http://127.0.0.1:${port}/`);
      await expectLines(tab, ['online, 0 waiting']);
    }
    await tabs[0].getByRole('button', { name: 'Say hi' }).click();
    for (const tab of tabs) await expectLines(tab, ['online, 0 waiting', 'hi']);
  });
});

describe('Vue with Pinia', () => {
  test('it type-checks and builds, and two tabs get through an outage', async ({ browser }) => {
    const project = await Project.install('test/apps/stacks/vue', {
      ...filesOf('docs/vue.md'),
      ...todoFiles('src'),
    });
    const { port, url } = await useFreePorts(project);
    await project.run('npx', 'vue-tsc');
    await project.run('npx', 'vite', 'build');
    await project.serve(/Local/, VITE, 'preview', '--host=127.0.0.1', `--port=${port}`);
    await driveThroughOutage(browser, url, () => project.serve(/Listening/, 'server.mjs'));
  });
});

describe('SvelteKit', () => {
  test('it type-checks and builds, and two tabs get through an outage', async ({ browser }) => {
    const project = await Project.install('test/apps/stacks/sveltekit', {
      ...filesOf('docs/svelte.md'),
      ...todoFiles('src/lib'),
    });
    const { url } = await useFreePorts(project);
    await project.run('npx', 'vite', 'build');
    await project.run('npx', 'svelte-check', '--fail-on-warnings');
    await driveThroughOutage(browser, url, () => project.serve(/Listening/, 'build/index.js'));
  });
});

describe('the Next example', () => {
  let project: Project;
  beforeAll(async () => {
    project = await Project.install('examples/next');
  }, 600_000);

  test.for([
    ['built', 'start'],
    ['in development', 'dev'],
  ])('%s, two tabs get through an outage, and both see a reply stream', async ([, command], { browser }) => {
    const { url } = await useFreePorts(project);
    if (command === 'start') await project.run('npm', 'run', 'build');
    const tabs = await driveThroughOutage(browser, url, () =>
      project.serve(/Ready/, NEXT, command, '--hostname=127.0.0.1'),
    );

    const lastReply = (tab) => rows(tab, 'Messages').last();
    await enter(tabs[0], 'Message', 'What is left?');
    await expect.poll(() => lastReply(tabs[0]).textContent()).toMatch(/What is left.*Stop$/);
    await tabs[1].reload();
    for (const tab of tabs) {
      await expect.poll(() => lastReply(tab).getAttribute('data-progress')).toBe('finished');
      expect(await lastReply(tab).innerText()).toMatch(
        /^You wrote “What is left\?”\. Still to do: one, two, three\. Reload .* word\.$/,
      );
    }
  });
});

test.for([
  ['vitest', ['vitest.config.js'], ['run', '--reporter=json'], 3],
  ['jest', ['jest.config.js', 'babel.config.js'], ['--json'], 4],
])("the guide's component tests pass under %s", async ([runner, settings, args, numPassedTests]) => {
  const guides = { ...filesOf('docs/react.md'), ...filesOf('docs/testing.md') };
  const files = ['room.tsx', 'room.test.tsx', ...settings].map((name) => [name, guides[name]]);
  const project = await Project.install(`test/apps/stacks/${runner}`, Object.fromEntries(files));
  await project.run('npx', runner, ...args, '--outputFile=report.json');
  const { default: report } = await import(`${project.folder}/report.json`, { with: { type: 'json' } });
  expect(report).toMatchObject({ success: true, numPassedTests });
});
