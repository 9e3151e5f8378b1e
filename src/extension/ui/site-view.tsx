import { FileText, type LucideIcon, ShieldCheck, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { changeSites } from '../actions.ts';
import type { SiteReport, Watch } from '../popup-link.ts';
import { guarantee } from '../rules/describe.ts';
import type { Rule } from '../rules/schema.ts';
import { updateSite } from '../store.ts';
import { type ShownSite, useTask } from './hooks.ts';
import { Button, hostOf, Problem, StopButton } from './parts.tsx';
import { ProposalCard } from './proposal-card.tsx';
import { Attention, Recent } from './sends.tsx';

interface Props {
  origin: string;
  site: ShownSite | undefined;
  report: SiteReport | undefined;
  watch: Watch;
  onWatch(watch: Watch): void;
}

export function SiteView({ origin, site, report, watch, onWatch }: Props): ReactNode {
  const [run, problem] = useTask();
  const decline = (name: string) =>
    updateSite(
      origin,
      (stored) =>
        stored && {
          ...stored,
          proposals: stored.proposals?.filter(({ rule }) => rule.name !== name),
          declined: [...(stored.declined ?? []), name],
        },
    );

  return (
    <>
      <Problem text={problem} />
      {!site?.allowed && (
        <section className="card plain">
          <p>
            {site
              ? 'tabpost has no access to this site, so nothing you send here is saved.'
              : 'Keep the text of what you send here, and have it delivered after an outage, even if you close the tab.'}
          </p>
          <div className="row">
            <Button
              primary
              onClick={() => run(() => changeSites({ origin, put: site?.rules, frames: site?.frames }))}
            >
              {site ? 'Allow access' : 'Protect this site'}
            </Button>
          </div>
        </section>
      )}
      {site && report && (
        <>
          <Attention origin={origin} report={report} />
          {site.allowed && <Promises site={site} report={report} />}
          {site.allowed &&
            site.proposals?.map((proposal) => (
              <ProposalCard
                key={proposal.rule.name}
                origin={origin}
                proposal={proposal}
                preview={report.previews[proposal.typed ?? '']}
                onConfirm={(rule) => changeSites({ origin, put: [rule] })}
                onDecline={() => decline(proposal.rule.name)}
              />
            ))}
          {report.embeds.map((frame) => (
            <section key={frame} className="card" aria-label={hostOf(frame)}>
              <p>Part of this page comes from {hostOf(frame)}. What you type there is not kept yet.</p>
              <div className="row">
                <Button onClick={() => run(() => changeSites({ origin, frames: [frame] }))}>
                  Protect that part too
                </Button>
              </div>
            </section>
          ))}
          <Recent origin={origin} report={report} watch={watch} onWatch={onWatch} />
          <footer className="row">
            <StopButton site={site} />
          </footer>
        </>
      )}
    </>
  );
}

/** What this site gets. Rules with the same guarantee share a line. */
function Promises({
  site: { rules, proposals = [] },
  report,
}: {
  site: ShownSite;
  report: SiteReport;
}): ReactNode {
  const groups = [...Map.groupBy(rules, (rule) => guarantee(rule).detail).values()];
  const { gap, keptCount } = report;
  const next =
    gap === 'steps'
      ? 'This site sends a message in several steps, so tabpost can’t deliver one for you after an outage.'
      : keptCount > 0
        ? 'tabpost has not yet seen a send here that it could deliver for you after an outage.'
        : 'Now send one message as you always do, and open this again. tabpost learns from it how to deliver in an outage.';
  return (
    <>
      {rules.length === 0 && proposals.length === 0 && (
        <Line Icon={FileText} title="Keeps the text of what you send">
          {next}
        </Line>
      )}
      {rules.length > 0 && gap && (
        <Line Icon={TriangleAlert} title="Your last message was not caught" tone="tp-warn">
          It went another way than the rules know. Its text is kept, but it would not have waited out an
          outage.
        </Line>
      )}
      {groups.map((group) => {
        const { title, detail } = guarantee(group[0] as Rule);
        return (
          <Line key={detail} Icon={ShieldCheck} title={title}>
            {detail}
            {groups.length > 1 && ` Applies to: ${group.map(({ name }) => name).join(', ')}.`}
          </Line>
        );
      })}
    </>
  );
}

function Line(props: { Icon: LucideIcon; title: string; tone?: string; children: ReactNode }): ReactNode {
  return (
    <section className={`guarantee ${props.tone ?? ''}`}>
      <props.Icon size={20} aria-hidden />
      <div>
        <h2>{props.title}</h2>
        <p className="tp-muted">{props.children}</p>
      </div>
    </section>
  );
}
