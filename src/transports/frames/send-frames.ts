import { MAX_SENDS_PER_FRAME } from '../../protocol/limits.ts';
import { PART_LENGTH } from '../../protocol/parts.ts';
import type { Attempt } from '../../protocol/wire.ts';

/** A frame is cut at this length, so that the server can start on it while the next is on its way. */
export const SEND_FRAME_LENGTH = 64 * 1024;

export interface SendFrame {
  text: string;
  attempts: Attempt[];
}

const toText = (sends: string[]) => `{"t":"send","sends":[${sends.join()}]}`;

/** Packs attempts into frames. Lanes with little to send and nothing queued come first, in frames of their own. */
export function toSendFrames(
  attempts: Attempt[],
  isQueued: (lane: string) => boolean,
  firstLength: number,
): SendFrame[] {
  const lengths = new Map<string, number>();
  const items = attempts.map((attempt) => {
    const json = JSON.stringify({ ...attempt, inDoubt: undefined });
    lengths.set(attempt.lane, (lengths.get(attempt.lane) ?? 0) + json.length);
    return { attempt, json };
  });
  const isLight = ({ lane }: Attempt) => (lengths.get(lane) as number) < PART_LENGTH / 2 && !isQueued(lane);

  const frames: SendFrame[] = [];
  for (const isFirst of [true, false]) {
    const batches: (typeof items)[] = [];
    let room = 0;
    for (const item of items.filter(({ attempt }) => isLight(attempt) === isFirst)) {
      if (item.json.length > room || batches.at(-1)?.length === MAX_SENDS_PER_FRAME) {
        room = (batches.length === 0 ? firstLength : SEND_FRAME_LENGTH) - toText([]).length;
        batches.push([]);
      }
      batches.at(-1)?.push(item);
      room -= item.json.length + 1;
    }
    for (const batch of batches) {
      const text = toText(batch.map(({ json }) => json));
      frames.push({ text, attempts: batch.map(({ attempt }) => attempt) });
    }
  }
  return frames;
}
