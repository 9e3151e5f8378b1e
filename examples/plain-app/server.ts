import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PlainApp } from './app.ts';

const server = createServer(new PlainApp().handle).listen(
  Number(process.env.PORT ?? 4100),
  '127.0.0.1',
  () => {
    console.log(`The plain app is at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  },
);
