import type { FormFacts } from '../messages.ts';
import type { PageLink } from './link.ts';
import { attempt, intercept, serialise } from './requests.ts';
import type { Sightings } from './sightings.ts';

const MULTIPART = 'multipart/form-data';
/** What a button can override with `form…`, and what only the form has. */
const ATTRIBUTES = ['action', 'method', 'enctype', 'target', 'accept-charset', 'rel'] as const;
const ACCEPT = 'text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8';

type Attributes = Partial<Record<(typeof ATTRIBUTES)[number], string>>;

/** Holds a form's navigation once the page's own handlers have let it through. */
export function hookForms(link: PageLink, sightings: Sightings): void {
  const { submit } = HTMLFormElement.prototype;

  intercept(HTMLFormElement.prototype, 'submit', (form, _, native) => {
    if (!attempt(() => capture(form, null))) native();
  });

  addEventListener(
    'submit',
    (event) => {
      if (!event.isTrusted) return;
      afterHandlers(event, () => {
        const form = event.target as HTMLFormElement;
        if (!event.defaultPrevented && attempt(() => capture(form, event.submitter))) event.preventDefault();
      });
    },
    true,
  );

  /** Returns whether it is held. */
  function capture(form: HTMLFormElement, submitter: HTMLElement | null): boolean {
    const attributes = attributesOf(form, submitter);
    const url = new URL(attributes.action || document.URL, document.baseURI);
    const method = attributes.method?.toUpperCase() ?? 'GET';
    const enctype = attributes.enctype?.toLowerCase();
    sightings.note(method, url, undefined);
    const use = method === 'POST' && enctype !== 'text/plain' && form.isConnected && link.sort(method, url);
    if (!use) return false;

    const data = new FormData(form, submitter);
    if (!isUtf8(attributes, data)) return false;
    // Multipart takes time to read, and a form that is only watched may have left the page by then.
    const isMultipart = enctype === MULTIPART && use === 'offer';
    const body = isMultipart ? data : toSearchParams(data);
    const type = isMultipart ? undefined : { 'content-type': 'application/x-www-form-urlencoded' };
    const init: RequestInit = { method, body, headers: { accept: ACCEPT, ...type }, credentials: 'include' };
    const request = serialise(new Request(url, init), body, factsOf(form, submitter, attributes));
    if (use === 'watch') link.watch(request);
    else
      link.hold(request, undefined, ({ t }) => (t === 'go' || t === 'pass') && submitCopy(attributes, data));
    return use === 'offer';
  }

  /** The app may have cleared or disabled the real form since, and its handlers must not run twice. */
  function submitCopy(attributes: Attributes, data: FormData): void {
    const copy = document.createElement('form');
    for (const [name, value] of Object.entries(attributes)) copy.setAttribute(name, value);
    copy.hidden = true;
    copy.addEventListener('formdata', (event) => {
      event.stopPropagation();
      for (const [name, value] of data) event.formData.append(name, value);
    });
    document.documentElement.append(copy);
    submit.call(copy);
    setTimeout(() => copy.remove());
  }
}

/** Runs `task` after the last listener that the event reaches, even if one stops it on the way. */
function afterHandlers(event: Event, task: () => void): void {
  const listening = new AbortController();
  const listener = (reached: Event) => {
    if (reached !== event || (!event.cancelBubble && event.currentTarget !== window)) return;
    listening.abort();
    task();
  };
  for (const target of event.composedPath())
    target.addEventListener(event.type, listener, { signal: listening.signal });
  setTimeout(() => listening.abort());
}

/** From attributes, because a field named "action" hides the property. */
function attributesOf(form: HTMLFormElement, submitter: HTMLElement | null): Attributes {
  const attributes: Attributes = {};
  for (const name of ATTRIBUTES) {
    const value = submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name);
    if (value !== null) attributes[name] = value;
  }
  return attributes;
}

function factsOf(form: HTMLFormElement, submitter: HTMLElement | null, { target }: Attributes): FormFacts {
  const button = submitter?.matches('[type=image]') ? undefined : submitter?.getAttribute('name');
  const others = [...form.querySelectorAll('button:not([type]), [type=submit]')].filter(
    (each) => each !== submitter,
  );
  return {
    button: button && others.length > 0 ? button : undefined,
    isNameShared: others.some((other) => other.getAttribute('name') === button),
    hasTarget: !!target && target !== '_self',
  };
}

/** A replay is in UTF-8, which a form in another encoding shares only for ASCII. */
function isUtf8(attributes: Attributes, data: FormData): boolean {
  const charset = attributes['accept-charset'] ?? document.characterSet;
  return /utf-?8/i.test(charset) || [...data.values()].every((value) => /^\p{ASCII}*$/u.test(`${value}`));
}

function toSearchParams(data: FormData): URLSearchParams {
  const crlf = (text: string) => text.replace(/\r\n?|\n/g, '\r\n');
  const pairs = [...data].map(([name, value]) => [
    crlf(name),
    crlf(typeof value === 'string' ? value : value.name),
  ]);
  return new URLSearchParams(pairs);
}
