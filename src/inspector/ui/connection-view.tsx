import type { ReactNode } from 'react';
import type { Tone } from '../explain.ts';
import { formatAge, formatBytes, formatCount, formatCountdown, formatDuration, shortId } from '../format.ts';
import type { ConnectionInfo } from '../hook/model.ts';
import { Badge, Facts, Section } from './controls.tsx';
import { FaultControls } from './fault-controls.tsx';
import type { ViewProps } from './outbox-view.tsx';

const STATES: Record<ConnectionInfo['state'], [label: string, tone: Tone]> = {
  online: ['Online', 'good'],
  connecting: ['Connecting', 'busy'],
  offline: ['Offline', 'bad'],
  unauthorized: ['Unauthorized', 'bad'],
  closed: ['Closed', 'idle'],
};

export function ConnectionBadge({ state, trouble }: ConnectionInfo): ReactNode {
  const [label, tone] = STATES[trouble ? 'offline' : state];
  return <Badge tone={tone}>{label}</Badge>;
}

function RoundTrips({ samples }: { samples: number[] }): ReactNode {
  const latest = samples.at(-1);
  if (latest === undefined) return <span className="tp-muted">Nothing was asked yet</span>;
  const ordered = samples.toSorted((a, b) => a - b);
  const highest = Math.max(1, ordered.at(-1) ?? 0);
  const bars = samples.map((ms, index) => `M${index * 3 + 1} 14v-${Math.max(1, (14 * ms) / highest)}`);
  return (
    <>
      {formatDuration(latest)}{' '}
      <span className="tp-muted">median {formatDuration(ordered[ordered.length >> 1] ?? 0)}</span>
      <svg className="tp-spark" width={samples.length * 3} height={14} aria-hidden="true">
        <path d={bars.join('')} />
      </svg>
    </>
  );
}

export function ConnectionView({ snapshot, source }: ViewProps): ReactNode {
  const { connection, owner, tabs, viewerTab, storage, now } = snapshot;
  const { error, trouble, since, failures, reconnectAt } = connection;
  const cause = error ?? trouble;
  const next = reconnectAt ? `next try in ${formatCountdown(reconnectAt - now)}` : 'trying now';
  return (
    <div className="tp-scroll tp-cards">
      <Section title="Connection">
        <Facts
          facts={{
            State: (
              <>
                <ConnectionBadge {...connection} />{' '}
                {!trouble && <span className="tp-muted">for {formatAge(now - since)}</span>}
              </>
            ),
            Cause: cause && (
              <>
                <code className="tp-code">{cause.code}</code> {cause.message}
              </>
            ),
            'Round trip': <RoundTrips samples={connection.roundTripsMs} />,
            Backoff: error ? `${formatCount(failures, 'failure')} in a row, ${next}` : 'None',
            Lanes: owner.pipelined ? 'Pipelined' : 'One attempt in flight each',
          }}
        />
      </Section>
      <Section title="Owner">
        <Facts
          facts={{
            Account: owner.account,
            Worker: `${owner.shared ? 'SharedWorker' : 'Dedicated worker'}, in charge for ${formatAge(now - owner.startedAt)}`,
            Build: <code>{owner.build}</code>,
            Epoch: owner.epoch,
          }}
        />
      </Section>
      <Section title="Tabs and storage">
        <Facts
          facts={{
            Attached: formatCount(tabs.length, 'tab'),
            Ids: tabs
              .map((tab) => (tab === viewerTab ? `${shortId(tab)} (this tab)` : shortId(tab)))
              .join(', '),
            'Outbox payloads': formatBytes(storage.outboxBytes),
            'Used by the origin':
              storage.usage !== undefined &&
              `${formatBytes(storage.usage)} of ${formatBytes(storage.quota ?? 0)}`,
          }}
        />
      </Section>
      <Section title="Simulate">
        <FaultControls source={source} />
        <p className="tp-muted">Faults apply to every tab of the account, and end when this panel closes.</p>
      </Section>
    </div>
  );
}
