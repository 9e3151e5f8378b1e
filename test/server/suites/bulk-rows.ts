import { describe, expect, it } from 'vitest';
import { range, startApp } from '../support/app.ts';

const ANN = { account: 'ann' };
const NOTES = { name: 'notes', columns: { n: 'bigint', text: 'text' } };

export function bulkRows(openDatabase) {
  describe('rows that are written together', () => {
    it('keep any text', async () => {
      const app = await startApp(await openDatabase());
      const texts = ['', 'NULL', '{"a\\b", c}', '𝒳 مرحبا\n'];
      await app.sync.transaction((tx) => texts.map((text, n) => tx.insert(NOTES, [n, text])));
      expect(await app.notes()).toEqual(texts);
      await expect(app.sync.transaction((tx) => tx.insert(NOTES, [9, null]))).rejects.toThrow(/null/i);
    });

    it('fail the send that made them, and not the next one that runs SQL', async () => {
      const clash = {
        usesOnlyTx: true,
        allow: () => true,
        run: (tx) => void ['a', 'b'].map((text) => tx.insert(NOTES, [1, text])),
      };
      const keep = { ...clash, run: ({ sql }) => sql.run("INSERT INTO notes VALUES (2, 'kept')") };
      const app = await startApp(await openDatabase(), { operations: { clash, keep } });
      const [eve, ann] = await Promise.all([app.connect('eve'), app.connect('ann')]);
      const outcomes = await Promise.all([eve.send({ type: 'clash' }), ann.send({ type: 'keep' })]);
      expect(outcomes.map(({ status }) => status)).toEqual(['retry', 'sent']);
      expect(await app.notes()).toEqual(['kept']);
    });

    it('let a revision find the latest update with its subject, in any run of numbers', async () => {
      const app = await startApp(await openDatabase());
      const ann = await app.connect('ann');
      const origin = await ann.cursor('account');
      const serials = [...range(120), 60, 61, 200];
      await app.sync.transaction((tx) => serials.map((n) => tx.publish(ANN, n, { subject: ['item', n] })));
      await app.sync.transaction((tx) => {
        tx.publish(ANN, 'plain', { subject: 'other' });
        for (const n of [0, 49, 50, 60, 119, 120, 200]) tx.revise(ANN, ['item', n], 'gone');
        tx.revise(ANN, 'other', 'gone');
      });
      const { updates } = await ann.difference('account', origin);
      const gone = updates.flatMap(({ data }, index) => (data === 'gone' ? index : []));
      expect(gone).toEqual([0, 49, 50, 119, 120, 122, 123]);
    });
  });
}
