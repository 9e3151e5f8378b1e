import { json } from 'node:stream/consumers';
import { openMessages } from '../sqlite.ts';

export function start(dir: string) {
  const { add, commands } = openMessages(dir);
  async function handle(request, response) {
    const result = add(await json(request));
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(result));
  }
  return { handle, commands };
}
