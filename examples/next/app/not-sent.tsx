import type { Client, Failure } from 'tabpost';
import type { App } from '../lib/todos.ts';

export function NotSent({ client, id, error }: { client: Client<App>; id: string; error?: Failure }) {
  return (
    <p role="alert">
      Not sent. {error?.message}{' '}
      <button type="button" onClick={() => client.outbox.retry(id)}>
        Retry
      </button>{' '}
      <button type="button" onClick={() => client.outbox.discard(id)}>
        Discard
      </button>
    </p>
  );
}
