import { MAX_SAMPLE_BYTES } from '../messages.ts';
import { frameText, leaves, parseFrame } from '../rules/match.ts';
import type { PageLink } from './link.ts';
import { attempt, intercept } from './requests.ts';

/** On a socket whose server never echoes, the oldest frames stop being looked for. */
const MAX_AWAITED = 100;

interface Awaited {
  id: string;
  text: string;
  /** How Socket.IO's acknowledgement of it would begin. */
  ack: string | undefined;
}

/** Only watches. Every frame goes out as the page sent it, and none is ever sent again. */
export function hookSockets(link: PageLink): void {
  const sockets = new WeakMap<WebSocket, Awaited[]>();

  intercept(WebSocket.prototype, 'send', (socket, args, native) => {
    native(...args);
    const [data] = args;
    if (typeof data === 'string' && data.length <= MAX_SAMPLE_BYTES) attempt(() => keep(socket, data));
  });

  function keep(socket: WebSocket, data: string): void {
    const { url } = socket;
    const { sockets: rules = [], learning } = link.config ?? {};
    const text = rules.length > 0 ? frameText(rules, new URL(url), data) : undefined;
    if (!text) {
      if (learning) link.post({ t: 'sample-frame', url, data });
      return;
    }
    const id = link.nextId();
    link.post({ t: 'frame', id, url, data });
    // A closed socket drops what it is given, without an error.
    if (socket.readyState !== socket.OPEN) {
      link.post({ t: 'unechoed', id });
      return;
    }
    const awaited = sockets.get(socket) ?? listen(socket);
    if (awaited.push({ id, text: text.trim(), ack: parseFrame(data).ack }) > MAX_AWAITED) awaited.shift();
  }

  function listen(socket: WebSocket): Awaited[] {
    const awaited: Awaited[] = [];
    sockets.set(socket, awaited);
    socket.addEventListener('message', ({ data }) => {
      if (awaited.length === 0 || typeof data !== 'string') return;
      // One incoming frame confirms a text once, so "ok" sent twice needs two echoes.
      const texts = leaves({ body: parseFrame(data).body }).map(({ value }) => value.trim());
      const echoed = new Set(texts.map((text) => awaited.find((frame) => frame.text === text)));
      echoed.add(awaited.find(({ ack }) => ack && data.startsWith(ack)));
      for (const frame of echoed) {
        if (!frame) continue;
        awaited.splice(awaited.indexOf(frame), 1);
        link.post({ t: 'echoed', id: frame.id });
      }
    });
    socket.addEventListener('close', () => {
      for (const { id } of awaited.splice(0)) link.post({ t: 'unechoed', id });
    });
    return awaited;
  }
}
