import { setTimeout as sleep } from 'node:timers/promises';
import { cursorOf } from './app.ts';
import { attempt, Client, chain } from './client.ts';

const STREAM = 'channel:general';

/**
 * Sends numbered messages and follows the channel, moving to the next server whenever its socket closes. It fetches
 * a difference only after a welcome, so a hole in what is pushed is a fault.
 */
export class Device {
  sent = 0;
  seen = [];
  faults = [];
  isSending = true;
  #account;
  #outbox = [];
  #cursor;
  #client;
  #isStopped = false;

  constructor(account, origin) {
    this.#account = account;
    this.#cursor = origin;
  }

  get isDrained() {
    return this.#outbox.length === 0;
  }

  async run(servers, first) {
    for (let turn = first; !this.#isStopped; turn++) {
      try {
        this.#client = await Client.overWebSocket(servers[turn % servers.length].socketUrl);
        await this.#client.hello(this.#account);
        await Promise.all([this.#send(this.#client), this.#follow(this.#client)]);
      } catch {
        this.#client?.close();
        await sleep(50);
      }
    }
  }

  stop() {
    this.#isStopped = true;
    this.#client?.close();
  }

  async #send(client) {
    while (!this.#isStopped) {
      while (this.isSending && this.#outbox.length < 5) {
        this.#outbox.push(
          attempt({ type: 'chat.send', chat: 'general', body: `${this.#account} ${this.sent++}` }),
        );
      }
      if (this.isDrained) return;
      const outcomes = await client.sendAll(chain(this.#outbox));
      this.faults.push(...outcomes.filter(({ status }) => status === 'rejected'));
      const done = new Set(
        outcomes.filter(({ status }) => status === 'sent').map(({ randomId }) => randomId),
      );
      this.#outbox = this.#outbox.filter(({ randomId }) => !done.has(randomId));
      await sleep(10);
    }
  }

  async #follow(client) {
    for (let type = 'slice'; type === 'slice'; ) {
      const difference = await client.difference(STREAM, this.#cursor);
      type = difference.type;
      if (type === 'tooLong') this.faults.push('a reset');
      this.#apply(difference.updates ?? []);
    }
    let next = 0;
    let lastPushed;
    await client.until(() => {
      for (; next < client.frames.length; next++) {
        const pushed = client.frames[next].updates?.filter(({ stream }) => stream === STREAM) ?? [];
        for (const { pts } of pushed) {
          if (lastPushed !== undefined && pts !== lastPushed + 1)
            this.faults.push(`pushed ${pts} after ${lastPushed}`);
          lastPushed = pts;
        }
        this.#apply(pushed);
      }
    });
  }

  #apply(updates) {
    for (const update of updates) {
      if (update.pts <= this.#cursor.pts) continue;
      if (update.pts > this.#cursor.pts + 1) this.faults.push(`a hole before ${update.pts}`);
      this.seen.push(update.data.message.body);
      this.#cursor = cursorOf(update);
    }
  }
}
