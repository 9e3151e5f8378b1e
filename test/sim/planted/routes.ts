/** Bugs in the route's transport, and in the switch between it and the socket. */
import type { Bugs } from './index.ts';

export const ROUTE_BUGS: Bugs = {
  'cut-response-is-unsent': {
    focus: ['route', 'proxy answers after the server', 'host ends responses early', 'cancel'],
    patches: [['error: isAdmitted ? CUT : NETWORK', '$&, unsent: true']],
    rule: 'false cancelled',
  },
  'next-stream-misses-the-gap': {
    focus: ['route', 'proxy holds responses back', 'host ends responses early', 'others post'],
    patches: [
      ['this.#events.welcome(trulyBehind(frame, cursors))', 'if (!this.isOpen) { this.isOpen = true; $&; }'],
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
    rule: 'false cancelled',
  },
};
