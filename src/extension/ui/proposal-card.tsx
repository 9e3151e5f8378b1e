import { type ReactNode, useState } from 'react';
import { guarantee } from '../rules/describe.ts';
import { parseRules } from '../rules/file.ts';
import type { Proposal } from '../rules/learn.ts';
import { isHttpRule } from '../rules/match.ts';
import type { Rule } from '../rules/schema.ts';
import { useTask } from './hooks.ts';
import { Button, hostOf, Problem } from './parts.tsx';

interface Props {
  origin: string;
  proposal: Proposal;
  onConfirm(rule: Rule): Promise<void>;
}

/** Shows the request that was seen. The rule claims that the server deduplicates only if the user says so. */
export function ProposalCard({ origin, proposal, onConfirm }: Props): ReactNode {
  const { ready, preview } = proposal;
  const http = isHttpRule(proposal.rule) ? proposal.rule : undefined;
  const [usesId, setUsesId] = useState(true);
  const [dedups, setDedups] = useState(false);
  const [minutes, setMinutes] = useState('60');
  const [run, problem] = useTask();
  const asksAboutId = http?.id !== undefined && !ready;
  const rule: Rule = asksAboutId
    ? {
        ...http,
        id: usesId ? http.id : undefined,
        dedupWindowSeconds: usesId && dedups ? Number(minutes) * 60 : undefined,
      }
    : proposal.rule;
  const { origin: target, pathname } = new URL(rule.url);

  return (
    <section className="card" aria-label={rule.name}>
      <h2>{ready ? `This looks like ${rule.name}` : 'Is this the message you sent?'}</h2>
      {preview && (
        <blockquote>
          <bdi>{preview}</bdi>
        </blockquote>
      )}
      <dl>
        <dt>Request</dt>
        <dd>
          <code>{`${http?.method ?? 'WebSocket'} ${pathname}`}</code>
        </dd>
        <dt>Goes to</dt>
        <dd>
          {hostOf(target)}
          {http && target !== origin && <span className="tp-muted"> (another address than this site)</span>}
        </dd>
        {http?.id && (
          <>
            <dt>Its id</dt>
            <dd>
              <code>{http.id}</code>
            </dd>
          </>
        )}
      </dl>
      {asksAboutId && (
        <div className="choices">
          <label>
            <input type="checkbox" checked={usesId} onChange={(event) => setUsesId(event.target.checked)} />
            The app makes a new id for each message
          </label>
          <label>
            <input
              type="checkbox"
              disabled={!usesId}
              checked={usesId && dedups}
              onChange={(event) => setDedups(event.target.checked)}
            />
            I know that the server ignores a repeated id
          </label>
          {usesId && dedups && (
            <label className="indented">
              for
              <input
                type="number"
                min="1"
                value={minutes}
                onChange={(event) => setMinutes(event.target.value)}
              />
              minutes
            </label>
          )}
        </div>
      )}
      <p className="tp-muted">{guarantee(rule).title}.</p>
      <Problem text={problem} />
      <div className="row">
        <Button primary onClick={() => run(() => onConfirm(parseRules(JSON.stringify([rule]))[0] as Rule))}>
          Protect these messages
        </Button>
      </div>
    </section>
  );
}
