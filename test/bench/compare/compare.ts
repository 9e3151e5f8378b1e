import { withChromium } from '../harness/chromium.ts';
import { installPeers } from '../harness/peers.ts';
import { medians, rounded } from '../harness/statistics.ts';
import { KEYS } from './keys.ts';

/** Returns `{ ours, peer, floor, ratio }` for one key, in ms, with every contender's figures under `details`. */
export async function compare(key: string, options) {
  const spec = KEYS[key];
  const { ours, peer, floor, ...rest } = await (spec.figures?.() ?? measureInBrowser(key, options));
  const figures = Object.entries({ ours, peer, floor, ratio: peer && peer / ours });
  return { ...Object.fromEntries(figures.map(([name, value]) => [name, value && rounded(value)])), ...rest };
}

async function measureInBrowser(key: string, { ours: oursOnly, rounds, profile }) {
  const { peers, beside = [], sample, rounds: usualRounds } = KEYS[key];
  if (!oursOnly) installPeers();
  const names = oursOnly ? ['ours'] : ['ours', ...peers, 'floor', ...beside];
  const samples = await withChromium((browser) =>
    sample(browser, names, { key, profile, rounds: rounds ?? usualRounds }),
  );
  const details = Object.fromEntries(names.map((name) => [name, summarise(samples[name])]));
  if (oursOnly) return { ours: details.ours.ms, details };

  const [best] = peers.map((name) => details[name]).sort((a, b) => a.ms - b.ms);
  const pushReplies = peers.flatMap((name) => details[name].pushReply ?? []);
  return {
    ours: details.ours.ms,
    peer: best.ms,
    floor: details.floor.ms,
    peerPushReply: pushReplies.length > 0 ? Math.min(...pushReplies) : undefined,
    bare: details.bare?.ms,
    details,
  };
}

function summarise(samples) {
  const times = samples.map(({ ms }) => ms);
  const figures = {
    ...medians(samples),
    min: Math.min(...times),
    max: Math.max(...times),
    runs: times.length,
  };
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, rounded(value)]));
}
