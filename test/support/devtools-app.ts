/** Swaps the test app for one that has opted into the inspector. With `?build=plain` its worker has no plugin. */
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { World } from './world.ts';

async function bundle(name: string) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL(`./devtools-${name}.ts`, import.meta.url))],
    bundle: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    // The package declares no side effects, and the test app is nothing else.
    ignoreAnnotations: true,
    write: false,
  });
  return outputFiles[0].text;
}

let bundles;

export async function optIn(world: World) {
  bundles ??= Promise.all([bundle('page'), bundle('worker')]);
  const [page, worker] = await bundles;
  // The first line of the worker's script sets its addresses.
  world.site.script = (url, code) =>
    url.pathname === '/page.js' ? page : `${code.split('\n', 1)}\n${worker}`;
}
