import { connect, type OutboxEntry } from 'tabpost';
import { MAX_TEXT_LENGTH, type Note, RECENT_NOTES } from './events.ts';

const account = new URLSearchParams(location.search).get('user') || 'ann';
const client = connect<{ operation: string; update: Note }>({
  account,
  getToken: () => account,
  worker: () => new SharedWorker('/worker.js', { type: 'module' }),
  fallback: () => new Worker('/worker.js', { type: 'module' }),
});

const list = document.querySelector('ol') as HTMLElement;
const status = document.querySelector('[role=status]') as HTMLElement;
const input = document.querySelector('input') as HTMLInputElement;

let notes: Note[] = [];
let needsRecent = false;

function addNotes(more: Note[]): void {
  const byId = new Map([...notes, ...more].map((note) => [note.id, note]));
  notes = [...byId.values()].sort((a, b) => a.id - b.id).slice(-RECENT_NOTES);
  render();
}

/** A failure leaves `needsRecent` set, so the next connection tries again. */
async function loadRecent(): Promise<void> {
  if (!needsRecent || client.status.connection !== 'online') return;
  const recent = await client.query<Note[]>('recent').catch(() => undefined);
  if (!recent) return;
  needsRecent = false;
  addNotes(recent);
}

function element(tag: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function row(from: string, text: string, state: string): HTMLElement {
  const item = element('li', element('b', from), Object.assign(element('p', text), { dir: 'auto' }));
  item.className = from === account ? 'own' : '';
  item.dataset.state = state;
  return item;
}

function entryRow({ key, payload, state, error }: OutboxEntry): HTMLElement {
  const item = row(account, String(payload), state);
  const button = (label: string, onclick: () => void) => Object.assign(element('button', label), { onclick });
  if (state === 'pending') item.append(element('small', 'Waiting'));
  if (state === 'failed' || state === 'unknown') {
    const retry = button('Retry', () => client.outbox.retry(key));
    const discard = button('Discard', () => client.outbox.discard(key));
    item.append(element('small', error?.message ?? '', retry, discard));
  }
  return item;
}

function render(): void {
  const arrived = new Set(notes.map(({ randomId }) => randomId));
  list.replaceChildren(
    ...notes.map(({ from, text }) => row(from, text, 'sent')),
    ...client.outbox.entries.filter(({ key }) => !arrived.has(key)).map(entryRow),
  );
}

client.subscribe((event) => {
  if (event.type === 'updates') return addNotes(event.updates.map(({ data }) => data));
  // A stream's reset brings its snapshot. A tab that has only just opened must ask.
  notes = [];
  needsRecent = event.stream === undefined;
  addNotes(event.stream === undefined ? [] : (event.snapshot as Note[]));
  void loadRecent();
});
client.outbox.subscribe(render);
client.onStatus(({ connection }) => {
  const hasChanged = status.className !== connection;
  status.textContent = status.className = connection;
  if (hasChanged) void loadRecent();
});

input.maxLength = MAX_TEXT_LENGTH;
input.form?.addEventListener('submit', (event) => {
  event.preventDefault();
  if (input.value.trim()) client.send('notes', input.value.trim());
  input.value = '';
});
