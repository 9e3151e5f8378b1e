import { Hash } from 'lucide-react';
import type { CSSProperties } from 'react';
import type { Place } from './place.ts';

const graphemes = new Intl.Segmenter();

/** Gives each person the same colour everywhere. */
export function hueOf(name: string): CSSProperties & { '--hue': number } {
  let hue = 0;
  for (const letter of name) hue = (hue * 47 + (letter.codePointAt(0) ?? 0) * 13) % 360;
  return { '--hue': hue };
}

export function Avatar({ name, kind = 'direct' }: { name: string; kind?: Place['kind'] }) {
  return (
    <span className={`avatar ${kind}`} style={hueOf(name)} aria-hidden>
      {kind === 'channel' ? <Hash /> : graphemes.segment(name).containing(0)?.segment.toUpperCase()}
    </span>
  );
}
