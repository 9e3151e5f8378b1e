import type { FromPage } from '../messages.ts';
import { parseRules } from '../rules/file.ts';
import { type Proposal, proposeForFrame, proposeForRequest } from '../rules/learn.ts';
import { updateSite } from '../store.ts';
import { openRequest } from './intake.ts';

const MAX_PROPOSALS = 3;

/** Of a sample, only the proposed rule and the start of its text are stored. */
export async function learn(
  origin: string,
  sample: FromPage & { t: 'sample' | 'sample-frame' },
): Promise<void> {
  const proposal = await propose(sample);
  if (!proposal) return;
  // Throws for what the options page would refuse, such as an address that matches everything.
  const [rule = proposal.rule] = parseRules(JSON.stringify([proposal.rule]));
  await updateSite(origin, (site) => {
    if (!site?.proposals) return site;
    const others = site.proposals.filter((other) => other.rule.name !== rule.name);
    const proposals = [{ ...proposal, rule }, ...others].sort((a, b) => Number(b.ready) - Number(a.ready));
    return { ...site, proposals: proposals.slice(0, MAX_PROPOSALS) };
  });
}

async function propose(sample: Parameters<typeof learn>[1]): Promise<Proposal | undefined> {
  const { typed = '' } = sample;
  if (sample.t === 'sample-frame') return proposeForFrame(new URL(sample.url), sample.data, typed);
  const { url, fields } = await openRequest(sample.request);
  return proposeForRequest(sample.request.method, url, fields, typed);
}
