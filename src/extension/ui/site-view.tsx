import { ShieldCheck } from 'lucide-react';
import { type ReactNode, useMemo } from 'react';
import type { Client } from '../../client/index.ts';
import { PLUGIN_NAME } from '../../inspector/hook/model.ts';
import { type Channel, Source } from '../../inspector/hook/source.ts';
import { EntryList } from '../../inspector/index.ts';
import { removeSite, saveSites } from '../actions.ts';
import { SITE_PLUGIN, type SiteCall } from '../payload.ts';
import { guarantee } from '../rules/describe.ts';
import type { Rule } from '../rules/schema.ts';
import type { Site } from '../store.ts';
import { type ShownSite, useNotices, useOutbox, useTask } from './hooks.ts';
import { Notices } from './notices.tsx';
import { Button, Problem, StopButton } from './parts.tsx';
import { ProposalCard } from './proposal-card.tsx';

export function SiteView({ origin, site }: { origin: string; site: ShownSite | undefined }): ReactNode {
  const [run, problem] = useTask();
  const rules = site?.rules ?? [];
  const save = (changes: Partial<Site>) => saveSites({ origin, rules, ...changes });
  const confirm = (rule: Rule) => save({ rules: [...rules.filter(({ name }) => name !== rule.name), rule] });
  const { client, waiting } = useOutbox(origin, site !== undefined);
  const notices = useNotices(origin);
  const isEmpty = rules.length + waiting + notices.length === 0;
  const hasNews = notices.some(({ state }) => state !== 'kept');
  const proposals = site?.allowed ? site.proposals : undefined;
  // Going back to a site's rules would ask for the access that it has lost.
  const canCancel = site?.proposals && (site.allowed || isEmpty);

  return (
    <>
      <Problem text={problem} />
      {!site?.allowed && (
        <section className="card plain">
          <p>
            {rules.length > 0
              ? 'tabpost has no access to this site, so nothing you send here is saved.'
              : 'Keep what you send here through an outage, a closed tab and a browser restart.'}
          </p>
          <div className="row">
            <Button primary onClick={() => run(() => save(rules.length > 0 ? {} : { proposals: [] }))}>
              {rules.length > 0 ? 'Allow access' : 'Protect this site'}
            </Button>
          </div>
        </section>
      )}
      {proposals?.length === 0 && (
        <section className="card" aria-live="polite">
          <h2>Now send one message</h2>
          <p>Go back to the page and send something as you always do. Then open this popup again.</p>
          <p className="tp-muted">If nothing shows up here, reload the page and send another.</p>
        </section>
      )}
      {proposals?.map((proposal) => (
        <ProposalCard key={proposal.rule.name} origin={origin} proposal={proposal} onConfirm={confirm} />
      ))}
      {site?.allowed && !proposals && <Guarantees rules={rules} />}
      <Notices notices={notices} />
      {client && (waiting > 0 || (rules.length > 0 && !proposals && !hasNews)) && <Queue client={client} />}
      {site && (
        <footer className="row">
          {canCancel && (
            <Button onClick={() => run(() => (isEmpty ? removeSite(site) : save({})))}>Cancel set-up</Button>
          )}
          {!proposals && site.allowed && (
            <Button onClick={() => run(() => save({ proposals: [] }))}>Add a kind of message</Button>
          )}
          {!canCancel && <StopButton site={site} />}
        </footer>
      )}
    </>
  );
}

/** Rules with the same guarantee share a line. */
function Guarantees({ rules }: { rules: Rule[] }): ReactNode {
  const groups = [...Map.groupBy(rules, (rule) => guarantee(rule).detail).values()];
  return groups.map((group) => {
    const { title, detail } = guarantee(group[0] as Rule);
    return (
      <section className="guarantee" key={detail}>
        <ShieldCheck size={20} aria-hidden />
        <div>
          <h2>{title}</h2>
          <p className="tp-muted">{detail}</p>
          {groups.length > 1 && (
            <p className="tp-muted">Applies to: {group.map(({ name }) => name).join(', ')}</p>
          )}
        </div>
      </section>
    );
  });
}

function Queue({ client }: { client: Client }): ReactNode {
  const source = useMemo(() => {
    const channel: Channel = async (request) => {
      // An entry that is paused for a sign-in waits for a page's request. The user's retry counts as one.
      if (request.t === 'retry') await client.callPlugin(SITE_PLUGIN, { t: 'resume' } satisfies SiteCall);
      return client.callPlugin(PLUGIN_NAME, request);
    };
    return new Source(channel);
  }, [client]);
  return (
    <section className="queue" aria-label="Waiting messages">
      <EntryList source={source} recent={0} />
    </section>
  );
}
