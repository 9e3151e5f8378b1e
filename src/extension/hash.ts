import { toBase64 } from './base64.ts';

export async function hash(...values: unknown[]): Promise<string> {
  const bytes = new TextEncoder().encode(JSON.stringify(values));
  return toBase64(new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)));
}
