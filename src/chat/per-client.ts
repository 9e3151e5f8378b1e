import type { Schema } from '../protocol/schema.ts';
import type { Client } from './client.ts';

/** Makes something once for each client and id, so that a render may ask for it every time. */
export function perClient<Made>(
  make: (client: Client, id: string) => Made,
): <S extends Schema>(client: Client<S>, id?: string) => Made {
  const made = new WeakMap<object, Map<string, Made>>();
  return (client, id = '') => {
    const byId = made.get(client) ?? new Map<string, Made>();
    // The app's declaration only types its own code.
    if (!byId.has(id)) made.set(client, byId.set(id, make(client as unknown as Client, id)));
    return byId.get(id) as Made;
  };
}
