import type { Place } from '../place.ts';
export function Lab(_: {
  place: Place;
  ordered: boolean;
  onOrdered(ordered: boolean): void;
  onClose(): void;
}) {
  return null;
}
