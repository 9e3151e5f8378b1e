/** What can happen to a frame on its way to a client, whatever carries it. */
import type { Context } from '../browser/device.ts';

/** What to do to the next frames of one kind. */
export interface Tampering {
  kind: string;
  how: 'dropped' | 'repeated' | 'shuffled' | 'garbled';
  frames: number;
}

const GARBLES = [
  (text: string) => text.slice(0, text.length >> 1),
  // A field of the wrong type. Damage that leaves a valid frame is beyond any client, and TLS rules it out.
  (text: string) => text.replace(/"(pts|status|behind)":|(?<=^\{"t":"\w+",)"id":/, '$&[],"was":'),
  () => 'null',
  () => '{"t":"from-the-future"}',
];

export function passFrame({ world, device }: Context, text: string, deliver: (text: string) => void): void {
  const { tampering } = device;
  if (!tampering?.frames || !text.startsWith(`{"t":"${tampering.kind}"`)) {
    deliver(text);
    return;
  }
  const { kind, how } = tampering;
  tampering.frames -= 1;
  world.note(`state: ${kind} frame ${how}`, text);
  if (how === 'garbled') deliver(world.random.pick(GARBLES)(text));
  if (how === 'repeated') deliver(text);
  if (how === 'repeated' || how === 'shuffled')
    world.after(world.random.spread(5, 1500), () => deliver(text));
}
