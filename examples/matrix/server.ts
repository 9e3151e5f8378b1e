/** Serves only the page. The backend is a Matrix homeserver, such as Synapse, at `HOMESERVER`. */
import { createServer } from 'node:http';
import { exit, listen, serveFiles, setting } from '../shared/site.ts';

const homeserver = (setting('HOMESERVER') ?? 'http://127.0.0.1:8008').replace(/\/+$/, '');
if (!/^https?:\/\//i.test(homeserver) || !URL.canParse(homeserver))
  exit('HOMESERVER must be an address such as http://127.0.0.1:8008.');

const files = ['index.html', 'style.css', 'page.tsx', 'worker.ts'];
const server = createServer(
  serveFiles(import.meta.dirname, files, { HOMESERVER: JSON.stringify(homeserver) }),
);
console.log(
  `Open ${await listen(server, 3003)} in two tabs, and sign in with an account of ${new URL(homeserver).host}.`,
);
