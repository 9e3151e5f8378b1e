/** What an app would write to reach the simulated HTTP API. It runs in a worker. */
import { fetch } from '../network/fetch.ts';
import { realm } from '../scheduler.ts';
import type { RestTraits } from './rest-backend.ts';

export const STREAM = 'account';

const urlOf = (path: string, since: unknown) => (since === undefined ? path : `${path}?since=${since}`);

async function getJson(url: string, { account, token, signal }) {
  const headers = { 'tabpost-account': account, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(url, { headers, signal });
  if (!response.ok)
    throw Object.assign(new Error(`The server answered ${response.status}.`), { status: response.status });
  return response.json();
}

/** docs/views.md gives a source five seconds to reach a load's opaque cursor. */
const CURSOR_WAIT_MS = 4900;

/** The opaque cursors that the running worker has been given. */
const cursorsOfWorker = (): Set<string> => (realm.scope.variables.cursors ??= new Set());

export async function askRest(traits: RestTraits, name: string, params: object, context) {
  const { account, cursors, signal } = context;
  const url = `/query?${new URLSearchParams({ name, ...params })}`;
  const get = async (refresh: boolean) =>
    getJson(url, { account, signal, token: await context.token(refresh) });
  const { value, pts } = await get(false).catch((error) =>
    error.status === 401 ? get(true) : Promise.reject(error),
  );
  if (traits.source === 'no updates') return { value };
  if (traits.cursor === 'pts') return { value, at: { [STREAM]: pts } };
  const worker = realm.scope;
  const hasPlace = () => cursors[STREAM]?.tag === `${pts}` || cursorsOfWorker().has(`${account} ${pts}`);
  // Nor does a load wait for a source that has never given a cursor.
  const isFirst = !cursors[STREAM] && ![...cursorsOfWorker()].some((given) => given.startsWith(account));
  worker.device.loadHadNoPlace ||= isFirst && pts > 0;
  worker.setTimeout(() => {
    worker.device.loadHadNoPlace ||= !hasPlace();
  }, CURSOR_WAIT_MS);
  return { value, at: { [STREAM]: `${pts}` } };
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
  take({ updates, cursor, snapshot, confirmed = [] }, host) {
    const pts = (updates?.at(-1) ?? cursor)?.pts;
    cursorsOfWorker().add(`${host.account} ${pts}`);
    if (snapshot) realm.scope.world.backend.noteSnapshot(host.account, pts);
    for (const { randomId, result } of confirmed) host.acknowledge(randomId, result);
    const unnumbered = updates?.map(({ data, randomId, result }) => ({ data, randomId, result }));
    if (updates) host.append(STREAM, unnumbered, `${pts}`);
    else if (cursor) host.reset(STREAM, `${pts}`, snapshot);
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
