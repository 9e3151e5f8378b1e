/**
 * Resolves with the time at which an IndexedDB transaction that wrote `text` completed. It is for the peers,
 * whose APIs don't say. The search for the text comes after the clock is read.
 */
export function whenStored(text: string): Promise<number> {
  const { put } = IDBObjectStore.prototype;
  const written = new Map<IDBTransaction, unknown[]>();
  return new Promise((resolve) => {
    const watch = (transaction: IDBTransaction) => {
      written.set(transaction, []);
      transaction.addEventListener('complete', () => {
        const at = performance.now();
        if (!JSON.stringify(written.get(transaction)).includes(text)) return;
        IDBObjectStore.prototype.put = put;
        resolve(at);
      });
    };
    IDBObjectStore.prototype.put = function (value, key) {
      if (!written.has(this.transaction)) watch(this.transaction);
      written.get(this.transaction).push(value);
      return put.call(this, value, key);
    };
  });
}
