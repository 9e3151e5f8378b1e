/** Lets Comlink speak over a child process's channel, from either end. */
export function ipcEndpoint(channel) {
  const target = new EventTarget();
  channel.on('message', (data) => target.dispatchEvent(new MessageEvent('message', { data })));
  // Comlink says goodbye when its proxy is collected, which may be after the process has ended.
  return Object.assign(target, { postMessage: (message) => channel.connected && channel.send(message) });
}
