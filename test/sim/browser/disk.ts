/**
 * One profile's IndexedDB: fake-indexeddb, with each transaction's events run in the process that began it, and
 * with a commit that takes time, can fail, and can outlive that process.
 */
import type { Process } from '../process.ts';
import { realm } from '../scheduler.ts';
import { DOMException } from './platform.ts';

/** Chromium aborts a transaction whose process has stopped answering after this long. */
const INACTIVITY_MS = 60_000;

/** Call once for each bundle. */
export function scheduleIndexedDb({ FDBTransaction, FDBDatabase, RawDatabase, FakeEvent }): void {
  const { _createTransaction } = FDBDatabase.prototype;
  FDBDatabase.prototype._createTransaction = function (...args) {
    const transaction = _createTransaction.apply(this, args);
    transaction.context = realm.scope;
    return transaction;
  };

  // The fake's own `close` polls until the transactions end, which would stop the virtual clock.
  FDBDatabase.prototype.close = function () {
    this._closePending = true;
  };

  const { processTransactions } = RawDatabase.prototype;
  RawDatabase.prototype.processTransactions = function () {
    if (this.transactions.every((transaction) => transaction._started)) return;
    realm.scope.device.browser.as(() => processTransactions.call(this));
  };

  // From here on the browser needs nothing more of the process.
  FDBTransaction.prototype.commit = function () {
    if (this._state !== 'active') throw new DOMException('The transaction has ended.', 'InvalidStateError');
    if (this._started) this._start();
  };

  const { _start } = FDBTransaction.prototype;
  FDBTransaction.prototype._start = function () {
    const { context, _requests: requests } = this;
    this._started = true;
    if (this._state === 'finished' || this._state === 'committing') return;
    if (realm.scope !== context) {
      context.post(() => this._start());
      return;
    }
    // Nobody can tell when a write without listeners ran, so it needs no step of its own.
    while (requests[0]?.request.source && requests[0].request.listeners.length === 0) {
      if (requests[0].request.onsuccess) break;
      const { request, operation } = requests.shift();
      request.result = operation();
      request.readyState = 'done';
    }
    if (requests.length > 0 || this.mode !== 'readwrite') _start.call(this);
    else context.device.disk.commit(this, () => this.dispatchEvent(new FakeEvent('complete')));
  };
}

function emptiesCache({ _scope: scope, db }): boolean {
  const isEmptied = (name: string) =>
    scope.has(name) && db._rawDatabase.rawObjectStores.get(name).count() === 0;
  return isEmptied('feed') && isEmptied('chats');
}

export class Disk {
  /** How many faults of each kind are in force. */
  readonly trouble = { full: 0, denied: 0, slow: 0 };
  /** The cache has taken all the room, so nothing can be added until a transaction has emptied it. */
  #isAtQuota = false;
  readonly #browser: Process;
  readonly #factory;
  /** The process whose `open` is running. Later ones wait for it. */
  #opener: Process | undefined;
  #waitingOpens: (() => void)[] = [];
  readonly #owners = new Map<object, Process>();
  /** Relaxed commits since the last strict one. */
  #unsynced = [];

  constructor(browser: Process) {
    this.#browser = browser;
    this.#factory = new browser.world.product.FDBFactory();
    // biome-ignore lint/suspicious/noThenProperty: it stands in for the promise chain that orders opens
    this.#factory._connectionQueues = { get: () => ({ then: (open) => this.#queueOpen(open) }), set() {} };
  }

  open(name: string, version: number) {
    if (this.trouble.denied) throw new DOMException('Access to IndexedDB is denied.', 'SecurityError');
    return this.#factory.open(name, version);
  }

  commit(transaction, completed: () => void): void {
    const { world } = this.#browser;
    transaction._state = 'committing';
    const finish = () => {
      if (transaction._state === 'finished') return;
      if (this.#isAtQuota && emptiesCache(transaction)) {
        world.note('state: cache gave way');
        this.#isAtQuota = false;
      }
      if (this.#isAtQuota || (this.trouble.full && world.random.chance(0.9))) {
        world.note('state: commit refused by a full disk');
        this.#abort(transaction, 'QuotaExceededError');
        return;
      }
      if (transaction.durability === 'strict') this.#unsynced = [];
      else this.#unsynced.push(transaction);
      world.trace?.(transaction.context.name, `commits ${[...transaction._scope]}`);
      transaction._markFinished();
      transaction.db._rawDatabase.processTransactions();
      transaction.context.post(completed);
    };
    this.#browser.setTimeout(finish, this.trouble.slow ? world.random.spread(50, 8000) : 3 * world.hopMs());
  }

  /** A dead process's transactions abort, though one that is already committing may land. */
  release(context: Process): void {
    const { world } = this.#browser;
    for (const transaction of this.#running((each) => each.context === context)) {
      const lands = transaction._state === 'committing' && world.random.chance(0.5);
      if (transaction.mode === 'readwrite')
        world.count(lands ? 'state: commit outlived its worker' : 'state: transaction died with its worker');
      if (!lands) this.#abort(transaction, 'AbortError');
    }
    for (const [connection, owner] of this.#owners) if (owner === context) this.#forget(connection);
    if (this.#opener === context) this.#finishOpen();
  }

  /** Call when a process stops running tasks. */
  watchStuck(context: Process): void {
    this.#browser.setTimeout(() => {
      if (!context.paused) return;
      for (const transaction of this.#running((each) => each.context === context))
        this.#abort(transaction, 'TimeoutError');
      if (this.#opener !== context) return;
      for (const [connection, owner] of this.#owners) {
        if (owner !== context) continue;
        this.#forget(connection);
        // If the process wakes, the fake goes on with the upgrade that was given up on. It must touch nothing.
        connection._rawDatabase = new context.world.product.RawDatabase(connection.name, 0);
      }
      this.#finishOpen();
    }, INACTIVITY_MS);
  }

  closeConnections(): void {
    for (const transaction of this.#running(({ _state }) => _state !== 'committing'))
      this.#abort(transaction, 'AbortError');
    for (const [connection, owner] of this.#owners) {
      // It is not open yet, and `watchStuck` must still find it.
      if (owner === this.#opener && connection._runningVersionchangeTransaction) continue;
      const wasOpen = !connection._closePending;
      this.#forget(connection);
      if (wasOpen) owner.post(() => connection.dispatchEvent(new owner.world.product.FakeEvent('close')));
    }
  }

  clear(): void {
    for (const transaction of this.#running(() => true)) this.#abort(transaction, 'AbortError');
    this.closeConnections();
    // One that is yet to be created holds nothing, and its `open` would otherwise go on with a database that has no name.
    for (const [name, { version }] of this.#factory._databases)
      if (version > 0) this.#factory._databases.delete(name);
    this.#isAtQuota = false;
  }

  /** As if a newer build had upgraded every database. Returns a function that undoes it. */
  upgrade(): () => void {
    const databases = this.#opener ? [] : [...this.#factory._databases.values()];
    this.closeConnections();
    for (const database of databases) database.version += 100;
    return () => {
      for (const database of databases) database.version -= 100;
    };
  }

  /** Makes every `open` wait. Returns a function that ends it. */
  block(): () => void {
    if (this.#opener) return () => {};
    this.#opener = this.#browser;
    this.closeConnections();
    return () => this.#finishOpen();
  }

  /** Returns a function that ends it, or nothing while there is no cache to fill the quota with. */
  fillQuota(): (() => void) | undefined {
    const feeds = [...this.#factory._databases.values()].flatMap(
      ({ rawObjectStores }) => rawObjectStores.get('feed') ?? [],
    );
    if (feeds.length === 0 || feeds.some((feed) => feed.count() === 0)) return undefined;
    this.#isAtQuota = true;
    return () => {
      this.#isAtQuota = false;
    };
  }

  losePower(): void {
    for (const transaction of this.#running(() => true).reverse()) this.#abort(transaction, 'AbortError');
    for (const transaction of this.#unsynced.splice(0).reverse())
      for (const undo of transaction._rollbackLog.reverse()) undo();
  }

  #running(matches: (transaction) => boolean) {
    return [...this.#factory._databases.values()]
      .flatMap((database) => database.transactions)
      .filter((transaction) => transaction._state !== 'finished' && matches(transaction));
  }

  #abort(transaction, name: string): void {
    transaction.context.as(() => {
      transaction._abort(name);
      transaction.db._rawDatabase.processTransactions();
    });
  }

  #forget(connection): void {
    const database = connection._rawDatabase;
    connection._closePending = connection._closed = true;
    database.connections = database.connections.filter((other) => other !== connection);
    this.#owners.delete(connection);
  }

  #queueOpen(open: () => Promise<void>): void {
    const context = realm.scope;
    if (this.#opener) {
      this.#waitingOpens.push(() => context.post(() => this.#queueOpen(open)));
      return;
    }
    this.#opener = context;
    open().then(() => this.#opener === context && this.#finishOpen());
    for (const { connections } of this.#factory._databases.values())
      for (const connection of connections)
        if (!this.#owners.has(connection)) this.#owners.set(connection, context);
  }

  #finishOpen(): void {
    this.#opener = undefined;
    for (const retry of this.#waitingOpens.splice(0)) retry();
  }
}
