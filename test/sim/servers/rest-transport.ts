/** What an app would write to reach the simulated HTTP API. It runs in a worker. */
import { fetch } from '../network/fetch.ts';
import { realm } from '../scheduler.ts';
import type { RestTraits } from './rest-backend.ts';

export const STREAM = 'account';

const urlOf = (path: string, since: unknown) => (since === undefined ? path : `${path}?since=${since}`);

async function getJson(url: string, { account, token, signal }) {
  const headers = { 'tabpost-account': account, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { headers, signal });
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.json();
}

const WITH_PTS = {
  since: (cursor) => cursor?.pts,
  take({ updates, cursor }, host) {
    if (updates) host.updates(updates);
    else if (cursor) host.heads({ [STREAM]: cursor.pts });
  },
  options: {
    streams: [STREAM],
    difference: (_, cursor, context) => getJson(urlOf('/difference', cursor?.pts), context),
  },
};

const WITH_OPAQUE_CURSOR = {
  since: (cursor) => cursor?.tag,
  take({ updates, cursor, snapshot }, host) {
    const unnumbered = updates?.map(({ data, randomId, result }) => ({ data, randomId, result }));
    if (updates) host.append(STREAM, unnumbered, `${updates.at(-1).pts}`);
    else if (cursor) host.reset(STREAM, `${cursor.pts}`, snapshot);
  },
};

function updateSource(product, traits: RestTraits) {
  const { since, take, options } = traits.cursor === 'pts' ? WITH_PTS : WITH_OPAQUE_CURSOR;
  const requestTo =
    (path: string) =>
    ({ cursors }) => ({ url: urlOf(path, since(cursors[STREAM])) });
  if (traits.source === 'long polling') {
    const receive = ({ json }, host) => take(json, host);
    return product.longPolling({ ...options, request: requestTo('/poll'), receive });
  }
  const receive = ({ data }, host) => take(JSON.parse(data), host);
  return product.serverSentEvents({ ...options, request: requestTo('/events'), receive });
}

export function restTransport(product, traits: RestTraits, dedupWindowMs: number) {
  const { device, world } = realm.scope;
  const hasUpdates = traits.source !== 'no updates';
  return product.httpTransport({
    request({ randomId, payload }) {
      if (device.trouble.requestThrows)
        throw new (world.random.pick([Error, TypeError]))('A bug in the app.');
      return { url: '/notes', json: { randomId, note: payload } };
    },
    outcome: ({ json }, { usual }) =>
      usual.status === 'sent' && hasUpdates && traits.cursor === 'pts'
        ? { ...usual, at: { stream: STREAM, pts: json.pts } }
        : usual,
    dedupWindowMs,
    dedupScope: traits.scope === 'keys of the login' ? ({ account, token }) => token ?? account : undefined,
    updates: hasUpdates ? updateSource(product, traits) : undefined,
  });
}
