/** Bugs that the checker must catch. Each is applied to the source as it is bundled. */
import type { Patch } from '../patch.ts';
import { CHAT_BUGS } from './chat.ts';
import { OUTCOME_BUGS } from './outcomes.ts';
import { PROMISE_BUGS } from './promises.ts';
import { REGRESSIONS } from './regressions.ts';
import { ROUTE_BUGS } from './routes.ts';
import { VIEW_BUGS } from './views.ts';
import { WIRE_BUGS } from './wire.ts';

interface Bug {
  /** What brings it out within a few schedules. */
  focus: string[];
  patches: Patch[];
  /** The rule that it must break. By default any but those that a patch could break by crashing. */
  rule?: string;
}

export type Bugs = Record<string, Bug>;

export const PLANTED: Bugs = {
  ...PROMISE_BUGS,
  ...OUTCOME_BUGS,
  ...VIEW_BUGS,
  ...CHAT_BUGS,
  ...ROUTE_BUGS,
  ...WIRE_BUGS,
  ...REGRESSIONS,
};
