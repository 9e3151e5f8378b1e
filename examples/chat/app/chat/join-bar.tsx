import { useOutbox } from 'tabpost/react';
import { useDemoClient } from '../session.ts';

/** Joining goes through the outbox like a message, so it too survives being offline and a reload. */
export function JoinBar({ channel }: { channel: string }) {
  const client = useDemoClient();
  const request = useOutbox(client).findLast(
    ({ lane, payload }) => lane === channel && payload.type === 'channel.join',
  );
  const failed = request?.state === 'failed' || request?.state === 'unknown';

  return (
    <div className="join-bar">
      <span className={failed ? 'problem' : undefined}>
        {failed ? request.error?.message : 'Only members can read and write here.'}
      </span>
      <button
        type="button"
        className="button primary"
        disabled={request && !failed}
        onClick={() =>
          request ? client.outbox.retry(request.key) : client.send(channel, { type: 'channel.join', channel })
        }
      >
        {request && !failed ? 'Joining…' : 'Join'}
      </button>
    </div>
  );
}
