import { WebSocketServer } from 'ws';

export function start() {
  const chats = new Map<string, string[]>();

  function serve(socket, request) {
    const texts = [];
    chats.set(request.url.slice(1), texts);
    socket.on('message', (data) => {
      texts.push(String(data));
      socket.send(String(data));
    });
  }

  return {
    attach: (server) => new WebSocketServer({ server }).on('connection', serve),
    commands: { join() {}, texts: (chat) => chats.get(chat) },
  };
}
