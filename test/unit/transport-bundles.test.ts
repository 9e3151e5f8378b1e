import { build } from 'esbuild';
import { expect, test } from 'vitest';

async function filesIn(transport) {
  const { metafile } = await build({
    stdin: {
      contents: `export { startWorker, ${transport} } from 'tabpost/worker';`,
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    format: 'esm',
    conditions: ['tabpost-source'],
    write: false,
    metafile: true,
  });
  return Object.keys(Object.values(metafile.outputs)[0].inputs);
}

test('a worker carries only the transport that it uses', async () => {
  const [socket, route] = await Promise.all(['webSocketTransport', 'routeTransport'].map(filesIn));
  const ofRoute = (file) => /\/route\b|eventsource-parser/.test(file);
  const ofSocket = (file) => /\/(web)?socket\b/.test(file);
  expect([socket.some(ofSocket), route.some(ofRoute)]).toEqual([true, true]);
  expect([...socket.filter(ofRoute), ...route.filter(ofSocket)]).toEqual([]);
});
