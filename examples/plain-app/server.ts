import { createServer } from 'node:http';
import { listen } from '../shared/site.ts';
import { PlainApp } from './app.ts';

console.log(`The plain app is at ${await listen(createServer(new PlainApp().handle), 4100)}`);
