import type { PageLink } from './link.ts';
import { attempt, intercept, type Sightings, sample, serialise } from './requests.ts';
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

/** A held request stays open and unsent in the browser, and its answer is laid over it. */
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
    const build = () => new Request(url, { method, headers, body, credentials });
    if (!link.wants(method, url) || body instanceof Document) {
      calls.delete(xhr);
      sightings.note(url, headers, credentials);
      if (link.learnsFrom(method)) void sample(link, build(), body);
      return false;
    }

    const held = new AbortController();
    const answered = link.hold(serialise(build(), body), held.signal);
    Object.assign(call, { held, sent: true });
    if (xhr.timeout > 0) setTimeout(() => end(call, () => showFailure(xhr, 'timeout')), xhr.timeout);
    void answered.then((answer) =>
      end(call, () => {
        if (answer.t === 'response') return showAnswer(xhr, answer.response, url);
        if (answer.t === 'error') return showFailure(xhr, 'error');
        calls.delete(xhr);
        native(body);
      }),
    );
    return true;
  }
}

/** Only the first of answer, abort, timeout and reopening counts. */
function end(call: Call, finish: () => void): void {
  if (!call.held || call.held.signal.aborted) return;
  call.held.abort();
  call.held = undefined;
  finish();
}
