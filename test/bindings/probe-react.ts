import { createElement } from 'react';
import { useChat, useClient, useOutbox, useStatus, useView } from 'tabpost/react';
import { describeState, totals, worker } from './state.ts';

export default function Probe({ account, id, getToken, onRender, given }) {
  const own = useClient(account && { account, getToken, worker });
  const client = given ?? own;
  const { chat, messages, status: chatStatus } = useChat(client, id);
  const { view, value, status: viewStatus } = useView(client, totals, id);
  const [status, entries] = [useStatus(client), useOutbox(client)];
  const state = { account, id, client, status, entries, chat, chatStatus, messages, view, viewStatus, value };
  onRender?.(state);
  return createElement('p', null, describeState(state));
}
