/** Runs the real Waline on loopback and sends its port to its parent. Its settings come from the environment. */
import { createServer } from 'node:http';
import waline from '@waline/vercel';

const server = createServer(waline()).listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
