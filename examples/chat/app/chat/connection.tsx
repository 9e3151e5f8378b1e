import type { Status } from 'tabpost';
import { useStatus } from 'tabpost/react';
import { useDemoClient } from '../session.ts';

const LABELS: Record<Status['connection'], string> = {
  connecting: 'Connecting…',
  online: 'Online',
  offline: 'Offline',
  unauthorized: 'Not signed in',
  closed: 'Signed out',
};
/** Failures that the connection's return won't mend, so the user must see what to do. */
const NEEDS_USER = /^(outdated|insecure-context|worker-|storage-)/;

function describe({ connection, catchUp, stalled, waiting, error }: Status): string {
  if (error && NEEDS_USER.test(error.code)) return error.message;
  if (connection !== 'online') {
    return waiting > 0 ? `${LABELS[connection]} · ${waiting.toLocaleString()} waiting` : LABELS[connection];
  }
  if (stalled) return 'Updates are delayed. Retrying…';
  return catchUp ? `Catching up · ${Math.floor((100 * catchUp.done) / catchUp.total)}%` : LABELS.online;
}

export function Connection() {
  const status = useStatus(useDemoClient());
  const busy = status.connection === 'online' && (status.catchUp || status.stalled);
  return (
    <p
      className={`connection ${busy ? 'connecting' : status.connection}`}
      role="status"
      title={status.error?.message}
    >
      {describe(status)}
    </p>
  );
}
