import { ECHO_MS, MAX_SAMPLE_LENGTH } from '../messages.ts';
import type { PageLink } from './link.ts';
import { attempt, intercept } from './requests.ts';

/** On a busy socket, an echo is looked for among this many frames. */
const MAX_HEARD = 100;

interface Watch {
  id: string;
  until: number;
  heard: number;
}

const isSmallText = (data: unknown): data is string =>
  typeof data === 'string' && data.length <= MAX_SAMPLE_LENGTH;

/** Only watches, and only after a press. Every frame goes out as the page sent it, and none is ever sent again. */
export function hookSockets(link: PageLink): void {
  const watches = new WeakMap<WebSocket, Watch>();

  intercept(WebSocket.prototype, 'send', (socket, args, native) => {
    native(...args);
    const [data] = args;
    if (link.followsPress && isSmallText(data)) attempt(() => show(socket, data));
  });

  function show(socket: WebSocket, data: string): void {
    const { id } = Object.assign(watches.get(socket) ?? listen(socket), {
      // A late echo takes back the warning.
      until: performance.now() + 4 * ECHO_MS,
      heard: 0,
    });
    link.post({ t: 'frame', id, url: socket.url, data });
    // A closed socket drops what it is given, without an error.
    if (socket.readyState !== socket.OPEN) link.post({ t: 'closed', id });
  }

  function listen(socket: WebSocket): Watch {
    const watch = { id: link.nextId(), until: 0, heard: 0 };
    watches.set(socket, watch);
    socket.addEventListener('message', ({ data }) => {
      if (performance.now() < watch.until && watch.heard++ < MAX_HEARD)
        link.post({ t: 'heard', id: watch.id, data: isSmallText(data) ? data : '' });
    });
    socket.addEventListener('close', () => link.post({ t: 'closed', id: watch.id }));
    return watch;
  }
}
