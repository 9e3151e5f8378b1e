/** Small sites of the kinds that real apps are. Each returns the list of what took effect. */
import { composer, html, type Site } from './extension-site.ts';

export const readForm = ({ body, headers }) =>
  new Response(body, { headers: { 'content-type': headers['content-type'] } }).formData();

/** A comment form with a file, a preview button, and a redirect to the page that shows the comment. */
export function blog(site: Site) {
  const comments = [];
  const formWith = (text) => `<form method="post" action="/comment" enctype="multipart/form-data">
      <textarea name="comment">${text}</textarea><input type="file" name="file"><input type="hidden" name="action" value="add">
      <button name="submit" id="post">Post</button><button name="preview" id="preview">Preview</button>
    </form>`;
  site.pages['/app'] = () =>
    `<ul>${comments.map((comment) => `<li>${comment}`).join('')}</ul>${formWith('')}`;
  site.routes['POST /comment'] = async (request) => {
    const form = await readForm(request);
    const headers = { 'content-type': 'text/html' };
    if (form.has('preview'))
      return { headers, body: html(`<p>${form.get('comment')}${formWith(form.get('comment'))}`) };
    const file = form.get('file');
    comments.push([form.get('comment'), file?.size && (await file.bytes()).join()].filter(Boolean).join(' '));
    return { status: 303, headers: { location: `/app#comment-${comments.length}` } };
  };
  return comments;
}

/** Streams its reply and asks to keep the connection, as the AI SDK's server does. `next` releases each chunk. */
export function streamingChat(site: Site) {
  const chat = { prompts: [], next: () => {}, stopped: 0, isPaced: false };
  site.pages['/app'] = composer(`
    globalThis.controller = new AbortController();
    const response = await json('/chat', { prompt: text }, { signal: controller.signal });
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) document.title = chunk.trim();
    return response;`);
  site.routes['POST /chat'] = ({ body, headers }, response) => {
    chat.prompts.push(JSON.parse(body).prompt);
    response.writeHead(200, {
      'content-type': 'text/event-stream',
      ...(headers.host && { connection: 'keep-alive' }),
    });
    response.write('data: one\n\n');
    chat.next = () => response.end('data: two\n\n');
    response.on('close', () => {
      if (!response.writableEnded) chat.stopped += 1;
    });
    if (!chat.isPaced) chat.next();
  };
  return chat;
}

/** JSON by `fetch`. */
export function jsonChat(site: Site) {
  const messages = [];
  site.pages['/app'] = composer(`return json('/say', { text })`);
  site.routes['POST /say'] = ({ body }) => ({ body: { id: messages.push(JSON.parse(body).text), at: 1 } });
  return messages;
}
