import { type ReactNode, useState } from 'react';
import { guarantee } from '../rules/describe.ts';
import type { Proposal } from '../rules/learn.ts';
import { isHttpRule } from '../rules/match.ts';
import type { Rule } from '../rules/schema.ts';
import { useTask } from './hooks.ts';
import { Button, hostOf, Problem } from './parts.tsx';

const MAX_MINUTES = 525_600;

interface Props {
  origin: string;
  proposal: Proposal;
  /** The text that it was learned from. */
  preview: string | undefined;
  onConfirm(rule: Rule): Promise<void>;
  onDecline(): Promise<void>;
}

function checked(rule: Rule): Rule {
  const seconds = isHttpRule(rule) ? rule.dedupWindowSeconds : undefined;
  if (seconds !== undefined && !(seconds > 0 && seconds <= MAX_MINUTES * 60))
    throw new Error('Enter a number of minutes, from 1 up to a year’s.');
  return rule;
}

/** Shows the request that was seen. The rule claims that the server deduplicates only if the user says so. */
export function ProposalCard({ origin, proposal, preview, onConfirm, onDecline }: Props): ReactNode {
  const { ready } = proposal;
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
        <Button primary onClick={() => run(() => onConfirm(checked(rule)))}>
          Protect these messages
        </Button>
        <Button onClick={() => run(onDecline)}>No</Button>
      </div>
    </section>
  );
}
