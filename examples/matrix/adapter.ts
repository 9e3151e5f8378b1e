/** Carries `client.chat(roomId)` over Matrix. A message's body is its text. */
import {
  type ChatSchema,
  type ChatUpdate,
  type HttpContext,
  httpTransport,
  type IncomingMessage,
  longPolling,
} from 'tabpost/worker';
import { call, type MatrixEvent, type Sync, type Timeline, urlOf } from './api.ts';

const NONE = { types: [] };
const TIMELINE = { types: ['m.room.message', 'm.room.redaction'], limit: 20 };
const SYNC_FILTER = { presence: NONE, room: { state: NONE, ephemeral: NONE, timeline: TIMELINE } };

/** Nothing for an event that has no text, such as a message that was redacted. */
function toMessages({
  event_id: id,
  sender,
  origin_server_ts,
  content,
  unsigned,
}: MatrixEvent): IncomingMessage<string>[] {
  if (typeof content.body !== 'string') return [];
  return [
    { id, from: sender, sentAt: origin_server_ts, body: content.body, randomId: unsigned?.transaction_id },
  ];
}

function* toUpdates(chat: string, { events, limited, prev_batch }: Timeline): Generator<ChatUpdate<string>> {
  // After a gap the chat starts again from an empty page, and what came before is a token away.
  if (limited) yield { type: 'chat.page', chat, messages: [], more: true, older: prev_batch };
  for (const event of events) {
    const redacted = event.type === 'm.room.redaction' && (event.redacts ?? event.content.redacts);
    if (redacted) yield { type: 'chat.delete', chat, id: redacted };
    else for (const message of toMessages(event)) yield { type: 'chat.message', chat, message };
  }
}

/** An update that names its send confirms it, and takes its place in the same change. */
function withSend(data: ChatUpdate<string>) {
  const { randomId, id } = data.type === 'chat.message' ? data.message : {};
  return randomId ? { data, randomId, result: { id } } : { data };
}

let login: { token: string | undefined; device_id: string } | undefined;

/** Synapse remembers a transaction id for one device, and each login makes a new device. */
async function deviceOf({ token, signal }: HttpContext): Promise<string> {
  if (!login || login.token !== token)
    login = {
      token,
      ...(await call<{ device_id: string }>(urlOf(['account', 'whoami']), { token, signal })),
    };
  return login.device_id;
}

export const matrixTransport = httpTransport<ChatSchema<string>>({
  request({ payload, randomId }) {
    if (payload.type !== 'chat.send') throw new Error('This example only sends messages.');
    const url = urlOf(['rooms', payload.chat, 'send', 'm.room.message', randomId]);
    return { method: 'PUT', url, json: { msgtype: 'm.text', body: payload.body } };
  },
  outcome: ({ text }, { usual }) =>
    usual.status === 'sent' ? { ...usual, result: { id: JSON.parse(text).event_id } } : usual,
  // Synapse's preflight allows none of these.
  headerNames: { key: false, account: false, generation: false },
  dedupWindowMs: 24 * 3_600_000,
  dedupScope: deviceOf,

  updates: longPolling({
    request: ({ cursors }) => ({
      url: urlOf(['sync'], { since: cursors.sync?.tag, timeout: 30_000, filter: SYNC_FILTER }),
    }),
    headerNames: { account: false },
    receive({ text }, host) {
      const { rooms, next_batch }: Sync = JSON.parse(text);
      const updates = Object.entries(rooms?.join ?? {}).flatMap(([chat, { timeline }]) =>
        timeline ? [...toUpdates(chat, timeline)] : [],
      );
      host.append('sync', updates.map(withSend), next_batch);
    },
  }),

  queries: {
    async 'chat.history'({ chat, before, limit }, context) {
      const params = { dir: 'b', from: before, limit, filter: { types: ['m.room.message'] } };
      const { chunk, end } = await call<{ chunk: MatrixEvent[]; end?: string }>(
        urlOf(['rooms', chat, 'messages'], params),
        context,
      );
      return { messages: chunk.reverse().flatMap(toMessages), more: end !== undefined, older: end };
    },
  },
});
