/** What a web page, its relay and the host say to each other. Everything is JSON, and a page may say anything. */
import type { HttpRule } from './rules/schema.ts';

export const PORT_NAME = 'tabpost-page';
export const TO_EXTENSION = 'tabpost:to-extension';
export const TO_PAGE = 'tabpost:to-page';

/** As base64 it must fit one extension message, which holds 64 MiB. A larger body is the page's to send. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
/** Of a frame or a reply that is looked at. */
export const MAX_SAMPLE_LENGTH = 1024 * 1024;
/** For how long after a press a request may be that press's send. */
export const PRESS_MS = 5000;
/** How long a frame waits for its echo. A link that has died silently never closes. */
export const ECHO_MS = 15_000;

export type Body = { text: string } | { base64: string };

export interface PageRequest {
  method: string;
  url: string;
  /** By lower-case name. */
  headers: Record<string, string>;
  /** Whether the browser would have sent cookies with it. */
  cookies: boolean;
  body: Body;
  /** The address of the page that made it. */
  referrer?: string;
  /** Present if it is a form's navigation. */
  form?: FormFacts;
}

export type FormFacts = {
  /** The name of the button that was pressed, if the form has others. */
  button?: string;
  /** Another button has the same name, so only its value tells them apart. */
  isNameShared?: boolean;
  /** The reply opens in another frame or tab. */
  hasTarget?: boolean;
};

/** What is needed to judge a reply, whoever made the request. */
export interface Reply {
  status: number;
  /** The media type, without parameters. */
  type: string;
  /** Where it led, if it was a redirect. */
  redirectedTo?: string;
  /** The body, or the start of one that is long or streams. */
  text: string;
}

/** A response that the host got, for the call that it held. */
export interface PageResponse {
  status: number;
  statusText: string;
  headers: [string, string][];
  redirectedTo?: string;
  base64: string;
}

/** Credentials by locator, such as `header.authorization`, `query.token` or `body._csrf`. */
export type Tokens = Record<string, string>;

/** The credentials that a page's request to `origin` carried, or that the page holds for one. */
export interface Sighting {
  origin: string;
  tokens: Tokens;
}

/** All that a page learns from the extension. */
export interface PageConfig {
  isOn: boolean;
  requests: Pick<HttpRule, 'method' | 'url'>[];
  /** Credentials are wanted, to renew an entry or to ask who is signed in. */
  wantsTokens: boolean;
  /** Since when a form has been waiting for the page that it leads to. */
  formSince?: number;
}

export const SWITCHED_OFF: PageConfig = { isOn: false, requests: [], wantsTokens: false };

/** An `id` is the page's random name, a colon and a counter. */
export type FromPage =
  /** A call that is held until the host answers. */
  | { t: 'send'; id: string; request: PageRequest; isRoutine?: boolean }
  /** A request that followed a press, and is on its way. `isRoutine`: the app also made it during typing. */
  | { t: 'sample'; id: string; request: PageRequest; isRoutine?: boolean }
  | { t: 'abandon' | 'resume' | 'going'; id: string }
  /** How a request that the page made itself has ended. */
  | { t: 'ended'; id: string; reply?: Reply; isAborted?: boolean; isHeld?: boolean }
  /** `id` names the socket. */
  | { t: 'frame'; id: string; url: string; data: string }
  | { t: 'heard'; id: string; data: string }
  | { t: 'closed'; id: string }
  | { t: 'seen'; sighting: Sighting }
  | { t: 'sign-in' | 'hint' | 'ping' };

/** One field's share of a send. */
export interface Part {
  text: string;
  label: string;
  /** A selector for each shadow root or frame on the way to the field, and one for the field. */
  path: string[];
  /** It is the message, and not a name or a subject. */
  isMain: boolean;
  /** Words that its page didn't have. Unlike those of a quote or an edited article, they show that it arrived. */
  added?: string;
}

/** The user has pressed Enter or a button, with typed text in a field. */
export interface Press {
  /** The same for each press while the text stays the same. */
  id: string;
  parts: Part[];
  /** What the button says. */
  label: string;
  /** If not, it counts as a send only once the text has left its field. */
  isSure: boolean;
  /** An earlier press, whose text this one has in full. */
  extends?: string;
}

/** Only the relay can say these, so what is kept as typed was typed. */
export type FromRelay =
  /** `at` is when the page said it, and `gestureAt` when the user last pressed anything. */
  | { t: 'page'; json: string; at: number; gestureAt: number }
  | { t: 'press'; press: Press }
  /** `sure`: it was a send. `cleared`: so says the app. `void`: it was only a line break. */
  | { t: 'pressed'; id: string; as: 'sure' | 'cleared' | 'void' }
  /** The user has submitted a form without typing in it, as after a preview. */
  | { t: 'submit' }
  /** This page is the reply to the navigation that began at `startedAt`. */
  | { t: 'landed'; startedAt: number; reply: Reply; isComplete: boolean }
  /** `sign-in`: someone has signed in or out. `hint`: that may be so. */
  | { t: 'sign-in' | 'hint' | 'ping' }
  | { t: 'tokens'; tokens: Tokens }
  | { t: 'embed'; origin: string }
  | { t: 'put'; isDone: boolean };

export type Answer =
  /** The extension has not taken the request. */
  | { t: 'pass' }
  /**
   * It is saved, and the page is to make it, unless it only reads this after `until`. `isPatient` says that a
   * repeat is safe, so the call stays held if no reply comes.
   */
  | { t: 'go'; until: number; headers: Record<string, string>; isPatient: boolean }
  | { t: 'response'; response: PageResponse }
  | { t: 'error'; message: string };

export type ToPage =
  | { t: 'config'; config: PageConfig }
  /** `down`: the link has closed, and the next message reopens it. `gone`: that has failed. */
  | { t: 'down' | 'gone' | 'typing' | 'press' }
  | (Answer & { id: string });

/** What the relay shows in the page. */
export interface Notice {
  text: string;
  tone: 'waiting' | 'good' | 'warning';
  /** A form's result, to go to unless the user has typed since. */
  goTo?: string;
}

export type ToRelay = ToPage | { t: 'notice'; notice?: Notice } | { t: 'put'; parts: Part[] };
