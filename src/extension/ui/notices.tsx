import { CircleCheck, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { ConfirmButton, CopyButton } from '../../inspector/ui/controls.tsx';
import { copyText } from '../../inspector/ui/copy.ts';
import { useRun } from '../../inspector/ui/hooks.ts';
import { type Notice, removeNotices } from '../store.ts';
import { Button, Problem } from './parts.tsx';

const timeFormat = new Intl.DateTimeFormat(undefined, {
  weekday: 'short',
  hour: 'numeric',
  minute: '2-digit',
});

export function Notices({ notices }: { notices: Notice[] }): ReactNode {
  const [run, problem] = useRun();
  const unconfirmed = notices.filter(({ state }) => state === 'unconfirmed');
  const delivered = notices.filter(({ state }) => state === 'delivered');
  const remove = (some: Notice[]) =>
    run(Promise.all(some.map(({ origin, id }) => removeNotices(origin, id))));
  return (
    <>
      {unconfirmed.length > 0 && (
        <section className="card tp-warn toned" aria-label="May not have arrived">
          <h2>
            <TriangleAlert size={16} aria-hidden /> May not have arrived
          </h2>
          <p className="tp-muted">
            The server never confirmed these. Check the site, and paste any that is missing.
          </p>
          <ul className="notices">
            {unconfirmed.map((notice) => (
              <li key={notice.id}>
                <Line notice={notice} />
                <div className="tp-actions">
                  <CopyButton label="Copy text" copy={async () => copyText(notice.text)} run={run} />
                  <ConfirmButton
                    label="Discard"
                    confirm="Really discard"
                    onConfirm={() => remove([notice])}
                  />
                </div>
              </li>
            ))}
          </ul>
        </section>
      )}
      {delivered.length > 0 && (
        <section className="card tp-good toned" aria-label="Delivered while you were away">
          <h2>
            <CircleCheck size={16} aria-hidden /> Delivered while you were away
          </h2>
          <ul className="notices">
            {delivered.map((notice) => (
              <li key={notice.id}>
                <Line notice={notice} />
              </li>
            ))}
          </ul>
          <div className="row">
            <p className="tp-muted grow">No need to send again.</p>
            <Button onClick={() => remove(delivered)}>Got it</Button>
          </div>
        </section>
      )}
      <Problem text={problem} />
    </>
  );
}

function Line({ notice }: { notice: Notice }): ReactNode {
  return (
    <div className="tp-card-head">
      <span className="tp-clip">
        <bdi>{notice.text || 'A message'}</bdi>
      </span>
      <span className="tp-muted">{timeFormat.format(notice.at)}</span>
    </div>
  );
}
