const POLL_MS = 1000;
const find = (id) => document.getElementById(id);
let session;
let shown = '';

async function api(path, body) {
  const headers = { 'content-type': 'application/json', 'x-csrf-token': session?.csrf ?? '' };
  const response = await fetch(
    path,
    body ? { method: 'POST', headers, body: JSON.stringify(body) } : { headers },
  );
  if (response.status === 401) setSession(undefined);
  if (!response.ok) throw new Error((await response.json()).error);
  return response.json();
}

function setSession(next) {
  session = next;
  find('login').hidden = Boolean(session);
  find('chat').hidden = find('outage').hidden = !session;
}

function line(name, text) {
  const item = document.createElement('li');
  item.append(Object.assign(document.createElement('b'), { textContent: name }), ' ', text);
  return item;
}

async function refresh() {
  try {
    if (!session) setSession(await api('/api/me'));
    const messages = await api('/api/messages');
    find('status').textContent = `Signed in as ${session.name}`;
    if (JSON.stringify(messages) === shown) return;
    shown = JSON.stringify(messages);
    find('messages').replaceChildren(...messages.map(({ name, text }) => line(name, text)));
    find('log').scrollTop = find('log').scrollHeight;
  } catch (error) {
    find('status').textContent = error instanceof TypeError ? "The server can't be reached." : error.message;
  }
}

find('login').addEventListener('submit', async (event) => {
  event.preventDefault();
  await api('/api/login', Object.fromEntries(new FormData(event.target))).then(setSession, () => undefined);
  await refresh();
});

find('compose').addEventListener('submit', async (event) => {
  event.preventDefault();
  const text = new FormData(event.target).get('text');
  event.target.reset();
  const item = find('unsent').appendChild(line(session.name, text));
  item.className = 'sending';
  item.scrollIntoView();
  try {
    await api('/api/messages', { text });
    await refresh();
    item.remove();
  } catch {
    item.className = 'lost';
  }
});

find('outage').addEventListener('click', () => api('/api/outage', {}).then(refresh, refresh));

setInterval(() => session && refresh(), POLL_MS);
await refresh();
