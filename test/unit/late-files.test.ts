/** A stash carries a send without its files, and the tab may still bring them afterwards. */
import 'fake-indexeddb/auto';
import { expect, test, vi } from 'vitest';
import { makeDraft } from '../../src/client/draft.ts';
import { httpTransport } from '../../src/transports/http/transport.ts';
import { eventually, startOwner } from '../support/owner.ts';

async function sendWithoutItsFile() {
  const posted = [];
  const network = Promise.withResolvers();
  vi.spyOn(globalThis, 'fetch').mockImplementation(async (request) => {
    await network.promise;
    posted.push(await request.json());
    return Response.json({});
  });
  const rig = await startOwner({
    transport: httpTransport({
      request: ({ payload }) => ({ url: 'https://chat.example/send', json: payload }),
      check: false,
    }),
    upload: (blob) => blob.text(),
  });
  const blobs = [new Blob(['pixels'])];
  const draft = makeDraft('lane', 'photo', blobs, {});
  await rig.send(['first']);
  await rig.command({ t: 'send', draft });
  await rig.send(['last']);
  const entry = rig.owner.outbox.entries.get(draft.randomId);
  await eventually(() => expect(entry.uploadError?.code).toBe('files-lost'));
  return { ...rig, posted, network, entry, bringFile: () => rig.command({ t: 'send', draft, blobs }) };
}

test('files that come before their turn keep the send in its place', async () => {
  const { posted, network, bringFile } = await sendWithoutItsFile();
  await bringFile();
  network.resolve();
  await eventually(() => expect(posted).toEqual(['first', 'photo', 'last']));
});

test('files that come after later sends have passed wait for the user to retry', async () => {
  const { posted, network, bringFile, entry, command } = await sendWithoutItsFile();
  network.resolve();
  await eventually(() => expect(posted).toEqual(['first', 'last']));
  await bringFile();
  expect(entry).toMatchObject({
    state: 'failed',
    error: { code: 'files-lost', message: expect.stringContaining('Retry') },
  });

  await command({ t: 'retry', randomId: entry.randomId });
  await eventually(() => expect(posted).toEqual(['first', 'last', 'photo']));
});
