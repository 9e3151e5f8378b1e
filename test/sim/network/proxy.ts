/** Proxies, CDNs and captive portals that answer in the server's place. */
import type { Exchange, Reply } from './fetch.ts';

/** How many of a device's next requests get such an answer, before or after the server has had them. */
export interface Meddling {
  before: number;
  after: number;
}

type Answer = Reply | 'reset' | 'silence';

const page = (status: number): Reply => ({
  status,
  headers: { 'content-type': 'text/html' },
  text: '<!doctype html><title>Not the app</title>',
});

const REFUSALS = [403, 404, 407, 413, 429, 511, 521, 523, 530];
const OUTAGES = [502, 503, 521, 522, 530];
const before = (status: number): Reply => ({
  ...page(status),
  proves: REFUSALS.includes(status) ? 'no effect' : undefined,
});

const ANSWERS: Record<keyof Meddling, Answer[]> = {
  before: [...[...REFUSALS, 200, 502, 503].map(before), { status: 0 }],
  after: [
    ...[200, 408, 500, 502, 503, 504, 520, 522, 524].map(page),
    { status: 0 },
    { status: 201, headers: { 'content-type': 'application/json' }, text: '{"id":' },
    'reset',
    'reset',
    'silence',
  ],
};

export function answerInstead({ context, request }: Exchange, when: keyof Meddling): Answer | undefined {
  const { device, world } = context;
  if (when === 'before' && device.trouble.outage) return before(world.random.pick(OUTAGES));
  if (device.meddling[when] === 0 || !world.random.chance(request.method === 'POST' ? 0.8 : 0.2))
    return undefined;
  device.meddling[when] -= 1;
  const answer = world.random.pick(ANSWERS[when]);
  world.note(`state: proxy answered ${when} the server`, `${answer.status ?? answer}`);
  return answer;
}
