import { io, type Socket } from 'socket.io-client';
import type { Attempt, Outcome, Transport } from 'tabpost/worker';
import type { App, ClientEvents, ServerEvents } from './events.ts';

const REPLY_TIMEOUT_MS = 10_000;

export const socketIoTransport: Transport<App> = {
  // The server's unique key lasts as long as the note.
  dedupWindowMs: () => Infinity,

  open(host) {
    // The worker reconnects and resends, so Socket.IO must do neither.
    const socket: Socket<ServerEvents, ClientEvents> = io({
      transports: ['websocket'],
      reconnection: false,
      forceNew: true,
      auth: (provide) =>
        host.token().then(
          (token) => provide({ token, account: host.account, cursor: host.cursors().notes?.tag }),
          (error) => host.lost(error),
        ),
    });
    const lose = (message: string) => {
      const isAuth = message === 'unauthorized' || message === 'account-mismatch';
      host.lost({ code: isAuth ? message : 'network', message });
    };
    host.signal.addEventListener('abort', () => {
      socket.disconnect();
      // That leaves a socket open that is still in its handshake, and a browser holds the next one back behind it.
      socket.io.engine.transport.close();
    });
    socket.on('connect_error', ({ message }) => lose(message));
    socket.on('disconnect', lose);

    socket.on('notes', ({ notes, cursor, reset }) => {
      const updates = notes.map((note) => ({
        data: note,
        // Only the account's own randomIds confirm its entries.
        ...(note.from === host.account && { randomId: note.randomId, result: { id: note.id } }),
      }));
      if (reset) host.reset('notes', cursor);
      host.append('notes', updates, cursor);
    });
    socket.once('notes', () => host.ready());

    async function post({ randomId, payload }: Attempt<string>): Promise<Outcome> {
      const reply = await socket.timeout(REPLY_TIMEOUT_MS).emitWithAck('post', { randomId, text: payload });
      // The server refuses a note for its text alone, so it would have refused any earlier attempt too.
      return 'error' in reply
        ? { status: 'rejected', randomId, error: reply.error, conclusive: true }
        : { status: 'sent', randomId, result: reply };
    }

    return {
      send(attempts) {
        for (const attempt of attempts) {
          post(attempt).then(
            (outcome) => host.outcomes([outcome]),
            () => lose('The server did not answer.'),
          );
        }
      },
    };
  },
};
