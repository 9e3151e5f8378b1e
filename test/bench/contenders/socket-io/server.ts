import { Server } from 'socket.io';
import { openMessages } from '../sqlite.ts';

export function start(dir: string) {
  const { add, commands } = openMessages(dir);
  function attach(http) {
    new Server(http).on('connection', (socket) => socket.on('send', (message, reply) => reply(add(message))));
  }
  return { attach, commands };
}
