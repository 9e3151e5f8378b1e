/** Bugs in the route's transport, and in the switch between it and the socket. */
import type { Bugs } from './index.ts';

export const ROUTE_BUGS: Bugs = {
  'cut-response-is-unsent': {
    focus: ['route', 'proxy answers after the server', 'host ends responses early', 'cancel'],
    patches: [['error: isAdmitted ? CUT : NETWORK', '$&, unsent: true']],
  },
  'size-refusal-ends-doubt': {
    focus: ['route', 'proxy answers after the server', 'proxy answers before the server', 'burst'],
    patches: [
      ['ending.status === 413', 'isContentRefusal(ending)'],
      ['randomId, error: TOO_LARGE', '$&, conclusive: true'],
    ],
  },
  'next-stream-misses-the-gap': {
    focus: ['route', 'host ends responses early', 'others post'],
    patches: [
      [
        'this.#host.ready(Object.fromEntries(',
        'this.#host.ready(this.hasOpened ? {} : (this.hasOpened = Object.fromEntries)(',
      ],
    ],
    rule: 'no agreement',
  },
  'no-fallback': {
    focus: ['fallback', 'sockets are blocked'],
    patches: [["() => switchTo('route')", '() => host.lost({ code: "network", message: "" })']],
    rule: 'slow recovery',
  },
  'no-way-back': {
    focus: ['fallback', 'sockets are blocked'],
    patches: [["() => switchTo('socket')", '() => undefined']],
    rule: 'no agreement',
  },
  'switch-forgets-what-has-left': {
    focus: ['fallback', 'sockets are blocked', 'handler is slow', 'cancel'],
    patches: [['wasRefused || sentAs === Infinity', 'true']],
  },
};
