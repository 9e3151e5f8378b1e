import { describe, expect, it, vi } from 'vitest';
import { RejectError, RetryError } from '../../../src/server/index.ts';
import { holdNextNote, note, range, startApp, useFakeClock } from '../support/app.ts';
import { attempt, chain } from '../support/client.ts';

const codes = (outcomes) => outcomes.map((outcome) => outcome.error?.code ?? outcome.status);

function throwOn(app, bad, error) {
  app.afterNote = (text) => {
    if (text === bad) throw error;
  };
}

export function sending(openDatabase) {
  async function start(options) {
    const app = await startApp(await openDatabase(), options);
    return { app, ann: await app.connect('ann') };
  }

  describe('sending', () => {
    it('gives a repeat the first result, in the same frame and after a restart', async () => {
      const { app, ann } = await start();
      const send = attempt(note('one'));
      const sent = {
        randomId: send.randomId,
        status: 'sent',
        result: { text: 'one' },
        at: { stream: 'account', pts: 1 },
      };
      expect(await ann.sendAll([send, send])).toEqual([sent, { ...sent, repeat: true }]);
      expect(app.outcomes.map(({ outcome }) => outcome.repeat)).toEqual([undefined, true]);
      await app.sync.close();

      const restarted = await startApp(app.database);
      expect(await (await restarted.connect('ann')).sendAll([send])).toEqual([{ ...sent, repeat: true }]);
      expect(await restarted.notes()).toEqual(['one']);
    });

    it('scopes keys to the account', async () => {
      const { app, ann } = await start();
      const send = attempt(note('one'));
      await ann.sendAll([send]);
      const [outcome] = await (await app.connect('bob')).sendAll([send]);
      expect(outcome.repeat).toBeUndefined();
      expect(await app.notes()).toEqual(['one', 'one']);
    });

    it('refuses another payload under a used key, but not other media', async () => {
      const { ann } = await start();
      const file = { name: 'a.png', type: 'image/png', size: 3, media: 'first' };
      const send = attempt(note('one'), { files: [file] });
      await ann.sendAll([send]);
      const outcomes = await ann.sendAll([
        { ...send, payload: note('two') },
        { ...send, files: [{ ...file, size: 4 }] },
        { ...send, files: [{ ...file, media: 'second' }] },
      ]);
      expect(codes(outcomes)).toEqual(['key-reused', 'key-reused', 'sent']);
    });

    it('keeps a lane in order after a temporary failure, and lets other lanes pass', async () => {
      const { app, ann } = await start();
      throwOn(app, '1', new RetryError('busy', 'Later.', { waitMs: 800 }));
      const lane = chain(['1', '2', '3'].map((text) => attempt(note(text))));
      const outcomes = await ann.sendAll([...lane, attempt(note('other'), { lane: 'other' })]);
      expect(codes(outcomes)).toEqual(['busy', 'out-of-order', 'out-of-order', 'sent']);
      expect(outcomes[0]).toMatchObject({ status: 'retry', waitMs: 800 });

      app.afterNote = () => {};
      await ann.sendAll(lane);
      expect(await app.notes()).toEqual(['other', '1', '2', '3']);
      expect(ann.updates('account').map(({ pts, data }) => `${pts} ${data}`)).toEqual([
        '1 other',
        '2 1',
        '3 2',
        '4 3',
      ]);
    });

    it('lets no send overtake a failed one by way of a repeat between them', async () => {
      const { app, ann } = await start();
      const old = attempt(note('old'));
      await ann.sendAll([old]);
      throwOn(app, '1', new RetryError('busy', 'Later.'));
      const [first, repeat, last] = chain([attempt(note('1')), old, attempt(note('2'))]);
      expect(codes(await ann.sendAll([first, repeat]))).toEqual(['busy', 'sent']);
      expect(codes(await ann.sendAll([last]))).toEqual(['out-of-order']);

      app.afterNote = () => {};
      await ann.sendAll([first, repeat, last]);
      expect(await app.notes()).toEqual(['old', '1', '2']);
    });

    it('stores a rejection until the generation rises', async () => {
      const { app, ann } = await start();
      throwOn(app, 'a', new RejectError('rude', 'Be kind.'));
      const [a, b] = chain([attempt(note('a')), attempt(note('b'))]);
      expect(codes(await ann.sendAll([a, b]))).toEqual(['rude', 'sent']);

      app.afterNote = () => {};
      const c = attempt(note('c'), { after: a.randomId, afterGeneration: 1 });
      expect(codes(await ann.sendAll([a, c]))).toEqual(['rude', 'out-of-order']);
      expect(codes(await ann.sendAll([{ ...a, generation: 1 }, c]))).toEqual(['sent', 'sent']);
      expect(await ann.sendAll([a])).toMatchObject([{ status: 'sent', repeat: true }]);
      expect(await app.notes()).toEqual(['b', 'a', 'c']);
    });

    it('tombstones a cancelled key, and answers a late cancel with the result', async () => {
      const { app, ann } = await start();
      const [early, late] = [attempt(note('early')), attempt(note('late'))];
      const cancel = (send) => ({ ...send, payload: null, cancel: true });
      expect(codes(await ann.sendAll([cancel(early), late]))).toEqual(['cancelled', 'sent']);
      expect(codes(await ann.sendAll([{ ...early, generation: 3 }, cancel(late)]))).toEqual([
        'cancelled',
        'sent',
      ]);
      expect(await app.notes()).toEqual(['late']);
    });

    it('rejects what has no handler, is not allowed or is over a limit, and goes on', async () => {
      const { app, ann } = await start();
      const deep = JSON.parse(`${'['.repeat(32)}${']'.repeat(32)}`);
      const payloads = [
        { type: 'constructor' },
        7,
        note('forbidden'),
        note('é'.repeat(600_000)),
        note('a', deep),
        note('ok'),
      ];
      expect(
        codes(await ann.sendAll(chain(payloads.map((payload) => attempt(payload, { lastTry: true }))))),
      ).toEqual([
        'unknown-operation',
        'unknown-operation',
        'forbidden',
        'payload-too-large',
        'invalid-payload',
        'sent',
      ]);
      expect(await app.notes()).toEqual(['ok']);
    });

    it('has an unknown operation wait for a newer server, and says what is certain of each refusal', async () => {
      const { app, ann } = await start();
      const send = attempt({ type: 'new.verb' });
      const waits = { status: 'retry', error: { code: 'unknown-operation' }, unsent: true };
      expect(await ann.sendAll([send])).toMatchObject([waits]);
      expect(await ann.send(note('next'), { after: send.randomId })).toMatchObject({
        status: 'retry',
        unsent: true,
      });
      expect(await ann.send(note('forbidden'))).toMatchObject({ status: 'rejected', conclusive: true });

      const newer = await startApp(app.database, {
        operations: { 'new.verb': { allow: () => true, run: () => 1 } },
      });
      expect(await (await newer.connect('ann')).sendAll([send])).toMatchObject([{ status: 'sent' }]);
      expect(await ann.sendAll([send])).toMatchObject([{ status: 'sent', repeat: true }]);
    });

    it("hides an unexpected error's text, and rejects the send after five", async () => {
      const { app, ann } = await start();
      throwOn(app, 'bad', new Error('password=hunter2'));
      const lane = chain([attempt(note('bad')), attempt(note('next'))]);
      const statuses = [];
      for (const _ of range(6)) statuses.push((await ann.sendAll(lane))[0].status);
      expect(statuses).toEqual([...Array(5).fill('retry'), 'rejected']);
      expect(await app.notes()).toEqual(['next']);
      expect(ann.messages.join()).not.toContain('hunter2');
      expect(app.logs[0].error.message).toBe('password=hunter2');

      app.afterNote = () => {};
      expect(codes(await ann.sendAll([{ ...lane[0], generation: 1 }]))).toEqual(['sent']);
    });

    it('undoes only the handler whose SQL fails or whose result is not JSON', async () => {
      const { app, ann } = await start();
      app.afterNote = (text, tx) =>
        ({ sql: () => tx.sql.run('INSERT INTO missing VALUES (1)'), big: () => 1n })[text]?.();
      const outcomes = await ann.sendAll(['a', 'sql', 'big', 'b'].map((text) => attempt(note(text))));
      expect(codes(outcomes)).toEqual(['sent', 'internal', 'internal', 'sent']);
      expect(await app.notes()).toEqual(['a', 'b']);
    });

    it('spares the rest of a batch when one send makes its commit fail', async () => {
      const { app, ann } = await start();
      await app.sync.transaction((tx) =>
        tx.sql.run('CREATE TABLE links (n BIGINT REFERENCES notes (n) DEFERRABLE INITIALLY DEFERRED)'),
      );
      app.afterNote = (text, tx) =>
        text === 'bad' ? tx.sql.run('INSERT INTO links VALUES (99)') : undefined;
      const outcomes = await ann.sendAll(['a', 'b', 'bad', 'c'].map((text) => attempt(note(text))));
      expect(codes(outcomes)).toEqual(['sent', 'sent', 'internal', 'sent']);
      expect((await ann.untilUpdates('account', 3)).map(({ data }) => data)).toEqual(['a', 'b', 'c']);
    });

    it('gives up on a handler that hangs, and shuts it out of the transaction', async () => {
      const { app, ann } = await start();
      useFakeClock();
      const hold = holdNextNote(app);
      const outcomes = ann.sendAll([attempt(note('hang')), attempt(note('next'))]);
      const hung = await hold.entered;
      await vi.advanceTimersByTimeAsync(12_500);
      expect(codes(await outcomes)).toEqual(['internal', 'sent']);
      await expect(hung.sql.run('DELETE FROM notes')).rejects.toMatchObject({ code: 'transaction-ended' });
      expect(await app.notes()).toEqual(['next']);
    });

    it('shows no reader what a waiting handler has written', async () => {
      const { app, ann } = await start();
      const hold = holdNextNote(app);
      const sent = ann.send(note('draft'));
      await hold.entered;
      const read = ann.query('notes');
      setImmediate(() => hold.fail(new RejectError('no', 'No.')));
      expect((await read).value).toEqual([]);
      expect((await sent).status).toBe('rejected');
    });

    it('commits what many sockets send at once together', async () => {
      const { app } = await start();
      const clients = await Promise.all(range(20).map((n) => app.connect(`user${n}`)));
      await Promise.all(clients.map((client) => client.send(note('hi'))));
      const commits = app.metrics.filter(({ name }) => name === 'commit');
      expect(commits.reduce((sum, { jobs }) => sum + jobs, 0)).toBe(20);
      expect(commits.length).toBeLessThan(10);
    });

    it('points `at` only at a stream that the sender reads', async () => {
      const { app, ann } = await start();
      await app.channel('in', 'ann');
      expect((await ann.send(note('a', { channel: 'in' }))).at).toEqual({ stream: 'channel:in', pts: 1 });
      expect((await ann.send(note('b', { channel: 'out' }))).at).toBeUndefined();
      expect((await ann.send(note('c', { account: 'bob' }))).at).toBeUndefined();
    });

    it("rolls back the app's own transaction when it throws", async () => {
      const { app, ann } = await start();
      const failing = app.sync.transaction(async (tx) => {
        await tx.join('ann', 'room');
        tx.publish({ account: 'ann' }, 'never');
        throw new Error('changed my mind');
      });
      await expect(failing).rejects.toThrow('changed my mind');
      expect(await ann.difference('channel:room')).toEqual({ type: 'gone' });
      expect(await ann.cursor('account')).toMatchObject({ pts: 0 });
    });
  });
}
