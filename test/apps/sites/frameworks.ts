/** Small apps on real frameworks, both their client and their server. */
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json, text as readText } from 'node:stream/consumers';
import { ApolloServer, HeaderMap } from '@apollo/server';
import { initTRPC } from '@trpc/server';
import { createHTTPHandler } from '@trpc/server/adapters/standalone';
import { convertToModelMessages, pipeUIMessageStreamToResponse, streamText, toUIMessageStream } from 'ai';
import { MockLanguageModelV4, simulateReadableStream } from 'ai/test';
import { build } from 'esbuild';

/** Serves a page with this script and `main()` in it, and hands each POST to `handle`. */
async function serve({ programs, front }, script: string, handle, main = () => '') {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'pages', script)],
    bundle: true,
    write: false,
    format: 'esm',
    jsx: 'automatic',
  });
  const server = createServer((request, response) => {
    if (request.method === 'POST') return handle(request, response);
    const [type, body] =
      request.url === '/app.js'
        ? ['javascript', outputFiles[0].text]
        : [
            'html',
            `<!doctype html><title>App</title><script type="module" src="/app.js"></script><main>${main()}</main>`,
          ];
    response.writeHead(200, { 'content-type': `text/${type}; charset=utf-8` }).end(body);
  });
  front.target = await programs.listen(server);
  return {
    open: (page) => page.goto(front.origin),
    async send(page, text) {
      await page.locator('input').fill(text);
      await page.keyboard.press('Enter');
    },
    shows: (page, text) => page.locator('p', { hasText: text }),
  };
}

export async function aiSdk(around) {
  const prompts = [];
  const way = await serve(around, 'ai-sdk.jsx', async (request, response) => {
    const { messages } = await json(request);
    const prompt = messages.at(-1).parts[0].text;
    prompts.push(prompt);
    const chunks = [
      { type: 'text-start', id: '1' },
      ...['You said: ', prompt].map((delta) => ({ type: 'text-delta', id: '1', delta })),
      { type: 'text-end', id: '1' },
      { type: 'finish', finishReason: { unified: 'stop' }, usage: { inputTokens: {}, outputTokens: {} } },
    ];
    const model = new MockLanguageModelV4({
      doStream: async () => ({ stream: simulateReadableStream({ chunks, chunkDelayInMs: 50 }) }),
    });
    const { stream } = streamText({ model, messages: await convertToModelMessages(messages) });
    pipeUIMessageStreamToResponse({ response, stream: toUIMessageStream({ stream }) });
  });
  const shows = (page, text) => page.locator('.assistant', { hasText: text });
  return { useChat: { ...way, shows, stored: () => prompts.join() } };
}

export async function turbo(around) {
  const notes = [];
  const way = await serve(
    around,
    'turbo.js',
    async (request, response) => {
      notes.push(new URLSearchParams(await readText(request)).get('note[body]'));
      response.writeHead(303, { location: `/notes/${notes.length}` }).end();
    },
    () => `<p>${notes.join(' / ')}</p><form method="post" action="/notes"><input name="note[body]"></form>`,
  );
  return { form: { ...way, stored: () => notes.join() } };
}

export async function apollo(around) {
  const notes = [];
  const addNote = (_, { words }) => notes.at(notes.push({ id: notes.length, words }) - 1);
  const server = new ApolloServer({
    typeDefs:
      'type Note { id: ID!, words: String! } type Query { notes: [Note!]! } type Mutation { addNote(words: String!): Note }',
    resolvers: { Query: { notes: () => notes }, Mutation: { addNote } },
  });
  await server.start();
  around.programs.atEnd(() => server.stop());
  const way = await serve(around, 'apollo.js', async (request, response) => {
    const headers = new HeaderMap(Object.entries(request.headers));
    const httpGraphQLRequest = { method: 'POST', headers, search: '', body: await json(request) };
    const reply = await server.executeHTTPGraphQLRequest({ httpGraphQLRequest, context: async () => ({}) });
    response.writeHead(reply.status ?? 200, Object.fromEntries(reply.headers)).end(reply.body.string);
  });
  return { mutation: { ...way, stored: () => JSON.stringify(notes) } };
}

export async function htmx(around) {
  const notes = [];
  const way = await serve(
    around,
    'htmx.js',
    async (request, response) => {
      notes.push(new URLSearchParams(await readText(request)).get('note'));
      response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(`<p>${notes.at(-1)}</p>`);
    },
    () => '<form hx-post="/notes" hx-swap="afterend"><input name="note"></form>',
  );
  return { form: { ...way, stored: () => notes.join() } };
}

export async function trpc(around) {
  const notes = [];
  const { router, procedure } = initTRPC.create();
  const add = procedure.input((input) => input).mutation(({ input }) => notes.at(notes.push(input) - 1));
  const handler = createHTTPHandler({ router: router({ note: router({ add }) }), basePath: '/trpc/' });
  return { mutation: { ...(await serve(around, 'trpc.js', handler)), stored: () => JSON.stringify(notes) } };
}

export const EDITORS = ['Quill', 'Tiptap', 'Lexical', 'Trix', 'TinyMCE'];

/** Each sends its document in its own format. */
export async function editors(around) {
  const notes = [];
  await serve(around, 'editors.js', async (request, response) => {
    notes.push(await readText(request));
    response.writeHead(201, { 'content-type': 'application/json' }).end(notes.at(-1));
  });
  const way = (name) => ({
    open: (page) => page.goto(`${around.front.origin}/#${name}`),
    async send(page, text) {
      await page.locator('#post').waitFor();
      const frame = name === 'TinyMCE' ? page.frameLocator('iframe') : page;
      await frame.locator('[contenteditable]').first().focus();
      await page.keyboard.type(text);
      await page.locator('#post').click();
    },
    shows: (page, text) => page.locator('output', { hasText: text.split(' ')[0] }),
    stored: () => notes.join().replaceAll('&iuml;', 'ï'),
  });
  return Object.fromEntries(EDITORS.map((name) => [name, way(name)]));
}
