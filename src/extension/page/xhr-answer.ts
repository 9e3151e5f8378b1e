/** Gives an XMLHttpRequest that the browser never sent the properties and events of one that it did. */
import { fromBase64 } from '../base64.ts';
import type { PageResponse } from '../messages.ts';
import { attempt } from './requests.ts';

const overlaid = new WeakMap<XMLHttpRequest, Set<string>>();

export function clearAnswer(xhr: XMLHttpRequest): void {
  for (const name of overlaid.get(xhr) ?? []) Reflect.deleteProperty(xhr, name);
  overlaid.delete(xhr);
}

export function showAnswer(xhr: XMLHttpRequest, response: PageResponse, url: URL): void {
  const bytes = fromBase64(response.base64);
  const headers = new Headers(response.headers);
  const type = headers.get('content-type') ?? '';
  const charset = /charset="?([\w-]+)/i.exec(type)?.[1];
  const text = (attempt(() => new TextDecoder(charset)) ?? new TextDecoder()).decode(bytes);
  const parse = (as: DOMParserSupportedType) =>
    attempt(() => new DOMParser().parseFromString(text, as)) ?? null;
  const body = {
    '': () => ({
      response: text,
      responseText: text,
      responseXML: /xml/.test(type) ? parse('text/xml') : null,
    }),
    text: () => ({ response: text, responseText: text }),
    json: () => ({ response: attempt(() => JSON.parse(text)) ?? null }),
    arraybuffer: () => ({ response: bytes.buffer }),
    blob: () => ({ response: new Blob([bytes], { type }) }),
    document: () => {
      const parsed = parse(/html/.test(type) ? 'text/html' : 'text/xml');
      return { response: parsed, responseXML: parsed };
    },
  };

  fire(xhr, ['loadstart']);
  fire(xhr.upload, ['loadstart', 'progress', 'load', 'loadend'], 1);
  advance(xhr, {
    readyState: xhr.HEADERS_RECEIVED,
    status: response.status,
    statusText: response.statusText,
    responseURL: response.redirectedTo ?? url.href.split('#')[0],
    getResponseHeader: (name: string) => attempt(() => headers.get(name)) ?? null,
    getAllResponseHeaders: () => [...headers].map(([name, value]) => `${name}: ${value}\r\n`).join(''),
  });
  advance(xhr, { readyState: xhr.LOADING, ...body[xhr.responseType]() });
  fire(xhr, ['progress'], bytes.length);
  advance(xhr, { readyState: xhr.DONE });
  fire(xhr, ['load', 'loadend'], bytes.length);
}

export function showFailure(xhr: XMLHttpRequest, type: 'abort' | 'error' | 'timeout'): void {
  fire(xhr, ['loadstart']);
  advance(xhr, { readyState: xhr.DONE });
  fire(xhr, [type, 'loadend']);
  // Unless a listener has opened it again.
  if (type === 'abort' && overlaid.has(xhr)) overlay(xhr, { readyState: xhr.UNSENT });
}

function advance(xhr: XMLHttpRequest, values: object): void {
  overlay(xhr, values);
  xhr.dispatchEvent(new Event('readystatechange'));
}

function overlay(xhr: XMLHttpRequest, values: object): void {
  const names = overlaid.get(xhr) ?? new Set();
  overlaid.set(xhr, names);
  for (const [name, value] of Object.entries(values)) {
    names.add(name);
    Object.defineProperty(xhr, name, { value, configurable: true });
  }
}

function fire(target: EventTarget, types: string[], total = 0): void {
  for (const type of types) {
    target.dispatchEvent(new ProgressEvent(type, { lengthComputable: total > 0, loaded: total, total }));
  }
}
