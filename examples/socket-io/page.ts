import { connect } from 'tabpost';
import { tokenOf, userOfPage } from '../shared/users.ts';
import { board, type Row } from './board.ts';
import { type App, MAX_TEXT_LENGTH } from './events.ts';

const account = userOfPage();
const client = connect<App>({
  account,
  getToken: () => tokenOf(account),
  worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  fallback: () => new Worker('/worker.js', { type: 'module' }),
});

function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function draw({ from, text, entry }: Row): HTMLElement {
  const item = element('li', element('b', from), Object.assign(element('p', text), { dir: 'auto' }));
  const button = (label: string, onclick: () => void) => Object.assign(element('button', label), { onclick });
  item.className = from === account ? 'own' : '';
  item.dataset.state = entry?.state ?? 'sent';
  if (entry?.state === 'pending') item.append(element('small', 'Waiting'));
  if (entry?.state === 'failed' || entry?.state === 'unknown') {
    const retry = button('Retry', () => client.outbox.retry(entry.key));
    const discard = button('Discard', () => client.outbox.discard(entry.key));
    item.append(element('small', entry.error?.message ?? '', retry, discard));
  }
  return item;
}

const view = client.view(board, 'all');
view.subscribe(() => document.querySelector('ol')?.replaceChildren(...view.value.map(draw)));

client.onStatus(({ connection }) => {
  const status = document.querySelector('[role=status]');
  if (status) status.textContent = status.className = connection;
});

const input = document.querySelector('input');
input?.setAttribute('maxlength', String(MAX_TEXT_LENGTH));
input?.form?.addEventListener('submit', (event) => {
  event.preventDefault();
  if (input.value.trim()) client.send('notes', input.value.trim());
  input.value = '';
});
