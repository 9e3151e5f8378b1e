/** A service worker that keeps the page's own files, so that it opens while the server is away. tabpost keeps the data. */
const FILES = ['/', '/style.css', '/page.js', '/worker.js'];
const opening = caches.open('files');

addEventListener('install', (event) => event.waitUntil(opening.then((cache) => cache.addAll(FILES))));
addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (origin === location.origin && FILES.includes(pathname)) event.respondWith(freshOrKept(pathname));
});

async function freshOrKept(path) {
  const cache = await opening;
  const response = await fetch(path).catch(() => undefined);
  if (response?.ok) await cache.put(path, response.clone());
  return response && response.status < 500 ? response : cache.match(path);
}
