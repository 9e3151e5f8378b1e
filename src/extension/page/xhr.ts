import { MAX_SAMPLE_LENGTH, type Reply } from '../messages.ts';
import { isEnough, mediaType, redirectIn } from '../read-reply.ts';
import type { Ending, PageLink } from './link.ts';
import { attempt, intercept, serialise } from './requests.ts';
import type { Sightings } from './sightings.ts';
import { clearAnswer, showAnswer, showFailure } from './xhr-answer.ts';

/** What the page has told one XMLHttpRequest since `open`. */
interface Call {
  method: string;
  url: URL;
  headers: [string, string][];
  sent?: boolean;
  /** Present while the extension holds it. */
  held?: AbortController;
}

/** A held request stays open and unsent in the browser. Then it is sent, or the host's answer is laid over it. */
export function hookXhr(link: PageLink, sightings: Sightings): void {
  const calls = new WeakMap<XMLHttpRequest, Call>();
  const { prototype } = XMLHttpRequest;

  intercept(prototype, 'open', (xhr, args, native) => {
    const [method, url, isAsync] = args;
    calls.get(xhr)?.held?.abort();
    calls.delete(xhr);
    attempt(() => {
      clearAnswer(xhr);
      if (args.length > 2 && (!isAsync || args[3])) return;
      calls.set(xhr, {
        method: `${method}`.toUpperCase(),
        url: new URL(`${url}`, document.baseURI),
        headers: [],
      });
    });
    return native(...args);
  });

  intercept(prototype, 'setRequestHeader', (xhr, args, native) => {
    native(...args);
    calls.get(xhr)?.headers.push([`${args[0]}`, `${args[1]}`]);
  });

  intercept(prototype, 'abort', (xhr, _, native) => {
    const call = calls.get(xhr);
    if (call?.held) end(call, () => showFailure(xhr, 'abort'));
    else native();
  });

  intercept(prototype, 'send', (xhr, args, native) => {
    const call = calls.get(xhr);
    if (call?.sent) throw new DOMException('The object is not in the OPENED state.', 'InvalidStateError');
    if (!call || !attempt(() => capture(xhr, call, args[0] as BodyInit, native))) native(...args);
  });

  function capture(
    xhr: XMLHttpRequest,
    call: Call,
    body: BodyInit,
    native: (body: unknown) => void,
  ): boolean {
    const { method, url, headers } = call;
    const credentials = xhr.withCredentials ? 'include' : 'same-origin';
    sightings.note(method, url, headers);
    const use = body instanceof Document ? undefined : link.sort(method, url);
    const request = use && serialise(new Request(url, { method, headers, body, credentials }), body);
    if (!request || use === 'watch') {
      calls.delete(xhr);
      if (request) observe(xhr, url, link.watch(request));
      return false;
    }

    const held = new AbortController();
    Object.assign(call, { held, sent: true });
    if (xhr.timeout > 0) setTimeout(() => end(call, () => showFailure(xhr, 'timeout')), xhr.timeout);
    link.hold(request, held.signal, (answer, report) =>
      end(call, () => {
        if (answer.t === 'response') return showAnswer(xhr, answer.response, url);
        if (answer.t === 'error') return showFailure(xhr, 'error');
        calls.delete(xhr);
        for (const [name, value] of Object.entries(answer.t === 'go' ? answer.headers : {}))
          xhr.setRequestHeader(name, value);
        observe(xhr, url, report);
        native(body);
      }),
    );
    return true;
  }
}

/** Reports the reply as soon as enough of it has come, which is before the app can open the object again. */
function observe(xhr: XMLHttpRequest, url: URL, report: (ending: Ending) => void): void {
  const listening = new AbortController();
  const finish = (ending: Ending) => {
    listening.abort();
    report(ending);
  };
  const look = () => {
    if (xhr.status === 0 || xhr.readyState < xhr.LOADING) return;
    const reply = replyOf(xhr, url);
    if (xhr.readyState === xhr.DONE || isEnough(reply.type, reply.text)) finish({ reply });
  };
  xhr.addEventListener('readystatechange', look, { capture: true, signal: listening.signal });
  for (const type of ['error', 'timeout', 'abort'])
    xhr.addEventListener(type, () => finish({ isAborted: type === 'abort' }), { signal: listening.signal });
}

function replyOf(xhr: XMLHttpRequest, url: URL): Reply {
  const { status, response, responseType, responseURL } = xhr;
  const read = () => {
    if (typeof response === 'string' && responseType !== 'json') return response;
    if (response instanceof Document) return response.documentElement.outerHTML;
    if (response instanceof ArrayBuffer) return new TextDecoder().decode(response);
    return responseType === 'json' && response !== null ? JSON.stringify(response) : '';
  };
  return {
    status,
    type: mediaType(xhr.getResponseHeader('content-type')),
    redirectedTo:
      responseURL === url.href.split('#')[0] ? redirectIn(headersOf(xhr), responseURL) : responseURL,
    text: read().slice(0, MAX_SAMPLE_LENGTH),
  };
}

/** Asking for one by name logs an error if CORS hides it. */
function headersOf(xhr: XMLHttpRequest): Headers {
  const lines = [...xhr.getAllResponseHeaders().matchAll(/^([\w-]+): (.*)$/gm)];
  return new Headers(lines.map(([, name = '', value = '']): [string, string] => [name, value]));
}

/** Only the first of answer, abort, timeout and reopening counts. */
function end(call: Call, finish: () => void): void {
  if (!call.held || call.held.signal.aborted) return;
  call.held.abort();
  call.held = undefined;
  finish();
}
