/** A service worker that keeps the page's own files, so that it opens while the server is away. */

/** The files of this build. The server declares it above this script. */
declare const SHELL: string[];

interface WorkerEvent extends Event {
  request: Request;
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}

declare const self: {
  addEventListener(type: string, listener: (event: WorkerEvent) => void): void;
  skipWaiting(): Promise<void>;
  registration: ServiceWorkerRegistration;
};

const CACHE = 'demo-shell';
const PAGE = '/index.html';
const NETWORK_WAIT_MS = 2000;

self.addEventListener('install', (event) => event.waitUntil(store()));
self.addEventListener('activate', (event) => event.waitUntil(dropOldBuilds()));
self.addEventListener('fetch', (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  if (pathname === '/') event.respondWith(freshPage(request));
  else if (SHELL.includes(pathname) && pathname !== PAGE) event.respondWith(stored(pathname, request));
});

async function store(): Promise<void> {
  await (await caches.open(CACHE)).addAll(SHELL);
  await self.skipWaiting();
}

async function dropOldBuilds(): Promise<void> {
  const cache = await caches.open(CACHE);
  for (const request of await cache.keys()) {
    if (!SHELL.includes(new URL(request.url).pathname)) await cache.delete(request);
  }
}

/** The server's page comes first, so that a new build shows on the next reload. */
async function freshPage(request: Request): Promise<Response> {
  const late = new Promise<undefined>((resolve) => setTimeout(resolve, NETWORK_WAIT_MS));
  const response = await Promise.race([fetchPage(request).catch(() => undefined), late]);
  return response && response.status < 500 ? response : stored(PAGE, request);
}

/** Once another app has taken the port, this worker must get out of its way. */
async function fetchPage(request: Request): Promise<Response> {
  const response = await fetch(request);
  if (response.status < 500 && !response.headers.has('tabpost-demo')) await self.registration.unregister();
  return response;
}

async function stored(path: string, request: Request): Promise<Response> {
  return (await caches.match(path)) ?? fetch(request);
}

export {};
