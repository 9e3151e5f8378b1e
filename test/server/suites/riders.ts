import { describe, expect, it } from 'vitest';
import { cursorOf, holdNextNote, note, range, startApp } from '../support/app.ts';
import { attempt, Client, chain } from '../support/client.ts';

const MEGABYTE = 'x'.repeat(1_000_000);
const send = (...sends) => ({ t: 'send', sends });
const askNotes = { t: 'query', id: 7, name: 'notes', params: null };

export function riders(openDatabase) {
  const start = async (options?) => startApp(await openDatabase(), options);

  describe('frames that ride in the hello', () => {
    it('are served in order, and once if the hello is repeated', async () => {
      const app = await start();
      const sends = chain(range(30).map((n) => attempt(note(`${n}`))));
      const frames = sends.map((each) => send(each));
      for (const repeat of [undefined, true]) {
        const ann = await app.connect('ann', { frames });
        await ann.ping();
        expect(ann.frames[0]).toEqual({ t: 'admitted' });
        const results = ann.all('results').flatMap((frame) => frame.results);
        expect(results.map((each) => [each.randomId, each.repeat])).toEqual(
          sends.map((each) => [each.randomId, repeat]),
        );
      }
      expect(await app.notes()).toEqual(range(30).map(String));
    });

    it('leave no update between a catch-up, the welcome and the pushes', async () => {
      const app = await start();
      const cursor = await (await app.connect('ann')).cursor('account');
      const writing = (async () => {
        for (const n of range(40)) await app.publish({ account: 'ann' }, [n]);
      })();
      const frames = [{ t: 'differences', id: 7, wanted: [{ stream: 'account', cursor }] }];
      const ann = await app.connect('ann', { frames, cursors: { account: cursor } });
      await Promise.all([writing, ann.answer(7)]);
      const caughtUp = ann.found(7)[0].value.updates ?? [];
      const head = ann.greeting.behind.account ?? 0;
      expect(caughtUp.map(({ data }) => data)).toEqual(range(caughtUp.length));
      const pushed = () => ann.updates('account').filter(({ pts }) => pts > head);
      await ann.until(() => pushed().length >= 40 - head);
      expect(pushed().map(({ data }) => data)).toEqual(range(40 - head, head));
      const rest = await ann.difference('account', cursorOf(caughtUp.at(-1) ?? cursor));
      expect(caughtUp.length + (rest.updates?.length ?? 0)).toBe(40);
    });

    it.each([
      ['unauthorized', { token: undefined }],
      ['account-mismatch', { token: 'eve' }],
      ['invalid-frame', { frames: [send(attempt(note('a'))), { t: 'ping', id: 1 }] }],
      ['invalid-frame', { frames: range(101).map(() => send(attempt(note('a')))) }],
    ])('do nothing if the hello is refused with %s, case %#', async (code, hello) => {
      const app = await start();
      const ann = await app.connect('ann', { frames: [send(attempt(note('a'))), askNotes], ...hello });
      expect(ann.frames).toMatchObject([{ error: { code } }]);
      await (await app.connect('ann')).send(note('later'));
      expect(await app.notes()).toEqual(['later']);
    });

    it('do nothing if the account is disconnected while its credentials are being checked', async () => {
      const [asked, answer] = [Promise.withResolvers(), Promise.withResolvers()];
      const app = await start({ authenticate: () => asked.resolve() ?? answer.promise });
      const connecting = app.connect('ann', { frames: [send(attempt(note('revoked'))), askNotes] });
      await asked.promise;
      await app.sync.disconnect('ann');
      answer.resolve('ann');
      await (await app.connect('ann')).send(note('later'));
      expect((await connecting).frames).toMatchObject([{ error: { code: 'unauthorized' } }]);
      expect(await app.notes()).toEqual(['later']);
    });

    it('hold up neither the welcome nor a query while their handler waits', async () => {
      const app = await start();
      const hold = holdNextNote(app);
      const ann = await app.connect('ann', { frames: [send(attempt(note('slow'))), askNotes] });
      expect([ann.greeting.t, (await ann.answer(7)).value]).toEqual(['welcome', []]);
      hold.release();
      expect((await ann.untilUpdates('account', 1))[0].data).toBe('slow');
    });

    it("count against the account's rates", async () => {
      const app = await start({ limits: { sends: { perSecond: 0.01, burst: 2 } } });
      const ann = await app.connect('ann', { frames: range(3).map((n) => send(attempt(note(`${n}`)))) });
      await ann.ping();
      expect(await app.notes()).toEqual(['0', '1']);
      expect(app.outcomes.map(({ outcome }) => outcome.error?.code)).toContain('rate-limited');
    });

    it("weigh on the account's queue, so that more sockets can't add to it without bound", async () => {
      const app = await start({ limits: { maxAccountQueuedBytes: 4_000_000 } });
      const hold = holdNextNote(app);
      const greetings = [];
      for (const _ of range(6)) {
        const eve = Client.inProcess(app.sync);
        eve.socket.pause = () => {};
        greetings.push(await eve.hello('eve', { frames: [send(attempt(note(MEGABYTE)))] }));
      }
      expect(greetings.map(({ t, error }) => error?.code ?? t).join(' ')).toBe(
        'welcome welcome welcome welcome rate-limited rate-limited',
      );
      expect((await app.connect('ann')).greeting.t).toBe('welcome');
      await hold.entered;
      hold.release();
      await expect.poll(() => app.outcomes.length, { timeout: 20_000 }).toBe(4);
      expect((await app.connect('eve')).greeting.t).toBe('welcome');
    });

    it('take turns, so that timers run between them', async () => {
      const order = [];
      const locks = () => {
        if (order.push('frame') === 1) setTimeout(() => order.push('timer'));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
        return [];
      };
      const app = await start({ operations: { costly: { locks, allow: () => true, run() {} } } });
      await app.connect('eve', { frames: range(40).map(() => send(attempt({ type: 'costly' }))) });
      expect(order.slice(0, 20)).toContain('timer');
    });
  });
}
