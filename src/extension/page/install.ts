import { hookFetch } from './fetch.ts';
import { hookForms } from './form.ts';
import { PageLink } from './link.ts';
import { Sightings } from './sightings.ts';
import { hookSockets } from './socket.ts';
import { hookXhr } from './xhr.ts';

const ROLL_CALL = 'tabpost:roll-call';

/** Runs in the page's own world. The hooks outlive a reload of the extension, so a second copy stands down. */
export function installHooks(): void {
  if (!document.dispatchEvent(new Event(ROLL_CALL, { cancelable: true }))) return;
  document.addEventListener(ROLL_CALL, (event) => event.preventDefault());
  const link = new PageLink();
  const sightings = new Sightings(link);
  hookFetch(link, sightings);
  hookXhr(link, sightings);
  hookForms(link, sightings);
  hookSockets(link);
}
