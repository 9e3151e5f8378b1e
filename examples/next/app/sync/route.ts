import { after } from 'next/server';
import { getServer } from '../../lib/server.ts';

export async function POST(request: Request): Promise<Response> {
  const { sync, chat } = await getServer();
  // A serverless host would otherwise stop a reply that is still being written.
  after(() => chat.idle());
  return sync.fetch(request);
}
