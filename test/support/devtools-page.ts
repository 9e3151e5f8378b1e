/** The test app's page, opted in. `watch()` gives it a source of its own, as the demo's lab has. */
import './app/page.ts';
import { exposeToDevTools, inspect } from 'tabpost/inspect';
import { explain } from '../../src/inspector/explain.ts';

if (!location.search.includes('noHook')) exposeToDevTools(client);

globalThis.watch = () => {
  globalThis.source = inspect(client);
  globalThis.unwatch = source.subscribe(() => {});
};
globalThis.explain = explain;
