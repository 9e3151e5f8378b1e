/** A WebSocket in the page, with nothing stored at either end. */
import { drive, now } from '../driver.ts';

const echoed: string[] = [];
const waiting = [];
let socket: WebSocket;

drive({
  async open({ chat }) {
    socket = new WebSocket(`/${chat}`);
    socket.onmessage = ({ data }) => {
      echoed.push(data);
      waiting.shift()(now());
    };
    await new Promise((resolve) => socket.addEventListener('open', resolve));
  },

  send(text) {
    socket.send(text);
    return { confirmed: new Promise((resolve) => waiting.push(resolve)) };
  },

  texts: () => echoed,
});
