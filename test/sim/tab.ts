/** A page of the simulated app. It uses the public API only. */
import { LISTS } from './app/notes.ts';
import { defineViews, POISON } from './app/views.ts';
import { type Device, Page } from './browser/device.ts';
import { checkChat } from './checker/chat.ts';
import { ListWatch } from './checker/chat-list.ts';
import type { Send } from './checker/sends.ts';
import { TextWatch } from './checker/streamed.ts';
import { type Bookmark, checkEvent } from './checker/subscribers.ts';
import { ViewWatch } from './checker/views.ts';
import { PLANNED_ERROR } from './process.ts';
import { CHANNELS, directChat } from './servers/backend.ts';
import type { World } from './world.ts';

const MAX_VIEWS = 3;

export class Tab {
  readonly world: World;
  readonly page: Page;
  readonly account: string;
  readonly openedAt: number;
  readonly sends: Send[] = [];
  readonly chats = new Map();
  /** The open ones. Two may be of the same key. */
  readonly views = new Set<ViewWatch>();
  /** Promises of the product that have not settled yet. */
  readonly awaited = new Set<{ name: string }>();
  /** One for each chat, if the server has a bot. */
  readonly texts: TextWatch[] = [];
  chatList: ListWatch | undefined;
  client;
  bookmark: Bookmark | undefined;
  /** From its `pagehide` or its `client.close()` on. */
  leaving = false;
  wasOnline = false;
  sawRestored = false;
  hasListed = false;
  /** The step at which its status last showed `account-mismatch`. */
  mismatchAt = -1;
  /** How many of its next notifications throw. */
  throwing = 0;
  #tokenSeries: number;
  #definitions: Map<string, unknown>;

  constructor(device: Device, account: string, onLoad?: (tab: Tab) => void) {
    const { world } = device;
    this.world = world;
    this.page = new Page(device);
    this.account = account;
    this.openedAt = world.scheduler.steps;
    this.#tokenSeries = world.backend.tokenSeries;
    world.tabs.push(this);
    world.trace?.(this.page.name, `opens as ${account}, build ${this.page.build}`);
    this.page.setImmediate(() => {
      this.#load();
      onLoad?.(this);
    });
  }

  get isOpen(): boolean {
    return !this.page.dead && !this.leaving && this.client?.status.connection !== 'closed';
  }

  get isUsable(): boolean {
    return this.isOpen && !this.page.paused && this.client !== undefined;
  }

  sharesOutboxWith(other: Tab): boolean {
    return this.page.device === other.page.device && this.account === other.account;
  }

  /** Runs a task of the user in this tab. */
  act(action: (tab: Tab) => void): void {
    this.page.setImmediate(() => this.isOpen && action(this));
  }

  /** Opens the chat on its first use. */
  chat(id = this.world.random.pick(this.#chatIds())) {
    if (!this.chats.has(id)) {
      const chat = this.client.chat(id);
      this.chats.set(id, chat);
      chat.subscribe(() => this.#mayThrow());
      chat.subscribe(() => checkChat(this, chat));
      if (this.world.backend.bot) {
        this.texts.push(new TextWatch(this, chat));
        chat.subscribe(this.texts.at(-1).check);
      }
    }
    return this.chats.get(id);
  }

  /** Returns false if its build has no views, or it has enough open. */
  openView(): boolean {
    const { random } = this.world;
    const [name, definition] = random.pick([...this.#definitions]) ?? [];
    if (!name || this.views.size >= MAX_VIEWS) return false;
    const list = random.pick(LISTS);
    const watch = new ViewWatch(this, name, list, this.client.view(definition, list));
    this.world.trace?.(this.page.name, `opens ${name} of ${list}`);
    this.views.add(watch);
    watch.view.subscribe(() => this.#mayThrow());
    watch.view.subscribe(() => watch.check());
    watch.check();
    return true;
  }

  /** The promise must settle if this tab lives, and may reject only with a code. */
  expect(name: string, promise: Promise<unknown>, then?: (error, value?) => void): void {
    const awaited = { name };
    this.awaited.add(awaited);
    const settle = (error, value?) => {
      this.awaited.delete(awaited);
      this.world.trace?.(this.page.name, `${name}: ${error?.code ?? value ?? 'ok'}`);
      if (error && !/^[a-z][a-z\d-]+$/.test(error.code ?? '')) this.page.reportError(error);
      else if (error) this.world.count(`state: call rejected (${error.code})`);
      then?.(error, value);
    };
    promise.then((value) => settle(undefined, value), settle);
  }

  /** Fires `pagehide`. Call it from a task of this tab. */
  hide(persisted: boolean): void {
    this.leaving = true;
    this.page.dispatch('pagehide', { persisted });
    this.markLeft(this.world.scheduler.steps);
  }

  markLeft(step: number | undefined): void {
    for (const send of this.sends) {
      send.leftAt = step;
      send.wasStashed ||= !send.savedAt;
    }
  }

  /** Closes it in good order. Call it from a task of this tab. */
  close(): void {
    this.hide(false);
    this.page.pause();
    this.page.device.browser.post(() => this.page.kill());
  }

  #chatIds(): string[] {
    return [CHANNELS[0], directChat(this.account), CHANNELS[1]].slice(0, this.world.chatCount);
  }

  #load(): void {
    const { world, page, account } = this;
    const { device } = page;
    this.client = world.product.connect({
      account,
      getToken: device.cookie ? undefined : ({ refresh }) => this.#token(refresh),
      worker: () => device.newSharedWorker(page),
      fallback: () => device.newWorker(page),
      onError: (error) => this.#takeError(error),
    });
    this.#definitions = defineViews(world, page.build);
    while (world.random.chance(0.6) && this.openView());
    if (world.hasChatList && world.random.chance(0.6)) this.chatList = new ListWatch(this);
    this.client.onStatus(({ connection, error }) => {
      if (error) world.count(`state: status ${error.code}`);
      if (error?.code === 'account-mismatch') this.mismatchAt = world.scheduler.steps;
      if (connection === 'online') this.wasOnline = true;
      if (connection === 'closed') world.trace?.(page.name, 'is closed');
    });
    if (world.backend.hasChat && world.random.chance(0.7)) this.chat(CHANNELS[0]);
    if (world.random.chance(0.4)) this.client.outbox.subscribe(() => world.outcomes.check(this));
    if (world.random.chance(0.6)) this.#subscribe();
  }

  /** Goes on from where an earlier tab's subscriber stopped, as an app with a stored cache would. */
  #subscribe(): void {
    const { world } = this;
    const earlier = world.tabs.findLast((tab) => tab.bookmark?.cursor && tab.sharesOutboxWith(this));
    this.bookmark = (world.random.chance(0.7) && earlier?.bookmark) || { places: {} };
    if (this.bookmark.cursor) world.count('state: subscriber resumed from a cursor');
    const listener = (event) => {
      this.bookmark = checkEvent(this, this.bookmark, event);
      this.#mayThrow();
    };
    this.client.subscribe(listener, { after: this.bookmark.cursor });
  }

  async #token(refresh: boolean): Promise<string> {
    const { world, page } = this;
    if (page.device.trouble.tokens) {
      await page.sleep(world.random.spread(10, 30_000));
      if (world.random.chance(0.5)) throw new Error('The login server is down.');
    }
    if (refresh) this.#tokenSeries = world.backend.tokenSeries;
    return `${this.account}:${this.#tokenSeries}`;
  }

  #takeError(error): void {
    const { code, message } = error;
    const isExpected = code === 'send-failed' || code === 'unknown-view' || message.endsWith(POISON);
    if (isExpected) this.world.note(`state: page told of ${code}`);
    else this.page.reportError(error);
  }

  #mayThrow(): void {
    if (this.throwing === 0) return;
    this.throwing -= 1;
    this.world.count('state: subscriber threw');
    throw PLANNED_ERROR;
  }
}
