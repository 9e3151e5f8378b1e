/** From now on, `globalThis.wakeUps` counts the timers that fire and the socket frames that arrive. */
export function countWakeUps() {
  globalThis.wakeUps = 0;
  const count = () => {
    globalThis.wakeUps += 1;
  };
  for (const name of ['setTimeout', 'setInterval']) {
    const schedule = globalThis[name];
    globalThis[name] = (callback, delayMs, ...args) =>
      schedule(() => {
        count();
        callback(...args);
      }, delayMs);
  }
  globalThis.WebSocket = class extends WebSocket {
    constructor(url: string) {
      super(url);
      this.addEventListener('message', count);
    }
  };
}
