/** The guides' own files, in projects that have installed the packed tarball. */
import { afterAll, describe, expect, vi } from 'vitest';
import { filesOf, readText } from '../docs/samples.ts';
import { freePort } from '../package/consumer.ts';
import { test } from '../support/fixtures.ts';
import { driveThroughOutage } from './stacks/outage.ts';
import { Project, removeProjects } from './stacks/project.ts';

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
  Object.assign(project.env, { PORT, API_PORT, DATABASE: `${PORT}.db` });
  return { port: PORT, url: `http://127.0.0.1:${PORT}/` };
}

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
    await driveThroughOutage(browser, url, () => project.serve(/Listening/, 'server.mjs'));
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
