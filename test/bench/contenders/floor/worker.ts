import { openDB } from 'idb';

const opening = openDB('floor', 1, {
  upgrade: (db) => db.createObjectStore('batches', { autoIncrement: true }),
});
const unsent: string[] = [];
let socket: WebSocket;
let chat = '';
let batchesSeen = 0;

async function store(json: string) {
  const transaction = (await opening).transaction('batches', 'readwrite', { durability: 'strict' });
  void transaction.store.add(json);
  transaction.commit();
  await transaction.done;
}

function flush() {
  if (socket.readyState === WebSocket.OPEN) for (const json of unsent.splice(0)) socket.send(json);
}

function connect(port: MessagePort) {
  socket = new WebSocket(`/?chat=${chat}&after=${batchesSeen}`);
  socket.binaryType = 'arraybuffer';
  socket.onopen = () => {
    flush();
    port.postMessage({ type: 'open' });
  };
  socket.onmessage = async ({ data }) => {
    batchesSeen += 1;
    if (data === 'ok') return port.postMessage({ type: 'confirmed' });
    const json = new TextDecoder().decode(data);
    await store(json);
    port.postMessage({ type: 'missed', json });
  };
}

addEventListener('connect', ({ ports: [port] }) => {
  port.onmessage = async ({ data }) => {
    chat = data.chat ?? chat;
    if (data.type !== 'send') return connect(port);
    await store(data.json);
    port.postMessage({ type: 'stored' });
    unsent.push(data.json);
    flush();
  };
});
