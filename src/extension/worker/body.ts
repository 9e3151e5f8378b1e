import type { Captured } from '../payload.ts';

/** Swaps a renewed CSRF token into a body, and leaves every other byte as it was. */
export async function withFreshToken(body: Blob, { csrf, headers }: Captured): Promise<Blob> {
  if (!csrf || csrf.captured === csrf.current) return body;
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
