import { io } from 'socket.io-client';
import { drive, now } from '../driver.ts';

const confirmedTexts: string[] = [];
let socket;
let sender;

drive({
  async open({ account, chat }) {
    sender = { account, chat };
    // Its recipe for delivery at least once, with the stock reconnection delays and no polling first.
    socket = io({ transports: ['websocket'], retries: 100, ackTimeout: 10_000 });
    await new Promise((resolve) => socket.once('connect', resolve));
  },

  send(text) {
    const confirmed = socket.emitWithAck('send', { ...sender, key: crypto.randomUUID(), text }).then(() => {
      confirmedTexts.push(text);
      return now();
    });
    return { confirmed };
  },

  texts: () => confirmedTexts,
});
