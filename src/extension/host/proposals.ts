import { parseRules } from '../rules/file.ts';
import type { Proposal } from '../rules/learn.ts';
import type { Rule } from '../rules/schema.ts';
import type { Site } from '../store.ts';

const MAX_PROPOSALS = 3;

/** The site with what one press has taught, in place of what it seemed to teach before. */
export function withProposal(site: Site, typed: string, proposal: Proposal | undefined): Site {
  const others = site.proposals?.filter((other) => other.typed !== typed) ?? [];
  const rule = proposal && asNew(site, proposal.rule);
  if (!proposal || !rule) return { ...site, proposals: others };
  const proposals = [
    { ...proposal, rule, typed },
    ...others.filter((other) => other.rule.name !== rule.name),
  ];
  return {
    ...site,
    proposals: proposals.sort((a, b) => Number(b.ready) - Number(a.ready)).slice(0, MAX_PROPOSALS),
  };
}

function asNew({ rules, declined = [] }: Site, rule: Rule): Rule | undefined {
  const essence = (each: Rule) => JSON.stringify([each.url, each.when, each.text, 'has' in each && each.has]);
  if (rules.some((other) => essence(other) === essence(rule))) return undefined;
  let { name } = rule;
  for (let count = 2; rules.some((other) => other.name === name); count++)
    name = `${rule.name.slice(0, 95)} ${count}`;
  try {
    return declined.includes(name) ? undefined : parseRules(JSON.stringify([{ ...rule, name }]))[0];
  } catch {
    // The options page would refuse it too, such as an address that matches everything.
    return undefined;
  }
}
