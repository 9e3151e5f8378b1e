import type { Captured } from '../payload.ts';

/**
 * Swaps a renewed CSRF token into a body, and leaves every other byte as it was. The result is never text,
 * to which the browser would add a Content-Type that the page did not send.
 */
export async function withFreshToken(stored: string | Blob, { csrf, headers }: Captured): Promise<BodyInit> {
  const bytes = typeof stored === 'string' ? new TextEncoder().encode(stored) : stored;
  if (!csrf || csrf.captured === csrf.current) return bytes;
  const body = new Blob([bytes]);
  const isForm = /urlencoded/i.test(headers['content-type'] ?? '');
  const spellings = isForm
    ? [(token: string) => new URLSearchParams({ '': token }).toString().slice(1), encodeURIComponent]
    : [(token: string) => token];
  // One character for each byte, so that an index is an offset.
  const text = new TextDecoder('latin1').decode(await body.arrayBuffer());
  for (const spell of spellings) {
    const old = spell(csrf.captured);
    const at = text.indexOf(old);
    if (at >= 0) return new Blob([body.slice(0, at), spell(csrf.current), body.slice(at + old.length)]);
  }
  return body;
}
