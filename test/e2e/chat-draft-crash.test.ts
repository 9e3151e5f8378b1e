import { expect } from 'vitest';
import { test } from '../support/fixtures.ts';
import { until } from '../support/world.ts';

/** From then on, nothing that the worker writes reaches the disk. */
const allowCommits = (count) => `{
  let left = ${count};
  const { commit } = IDBTransaction.prototype;
  IDBTransaction.prototype.commit = function () {
    left-- > 0 ? commit.call(this) : this.abort();
  };
}`;

test.for([0, 1, 2])(
  'a crash after %i of the commits that follow Send leaves the draft or the message, never both or neither',
  async (commits, { world }) => {
    const tab = await world.online();
    world.link.offline();
    await until(tab, () => client.status.connection !== 'online');
    await tab.evaluate(() => {
      globalThis.draft = app.draftOf(client, 'general');
      draft.setText('once');
      draft.addFiles([new File(['1'], 'a.txt')]);
      return client.outbox.list();
    });
    await world.inWorker(allowCommits(commits));
    const isSaved = await tab.evaluate(() =>
      draft.send({ text: draft.text }).saved.then(
        () => true,
        () => false,
      ),
    );
    const crashed = tab.waitForEvent('crash');
    (await tab.context().newCDPSession(tab)).send('Page.crash').catch(() => undefined);
    await crashed;
    await world.killWorker();
    await tab.close();

    world.link.online();
    const next = await world.online();
    await until(next, () => client.status.waiting === 0);
    const left = await next.evaluate(() =>
      [...app.draftList(client).drafts.values()].map(({ text, files }) => [text, files[0].name]),
    );
    const sent = (await world.server.messages()).map(({ body, files }) => [body.text, files[0].name]);
    expect([...left, ...sent]).toEqual([['once', 'a.txt']]);
    expect(sent).toHaveLength(isSaved ? 1 : 0);
  },
);
