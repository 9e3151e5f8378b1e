import type { Device } from '../browser/device.ts';
import type { World } from '../world.ts';

/** Returns false if there is nothing for it to strike. */
export type Fault = (world: World) => unknown;

export const onDevice =
  (strike: (device: Device, world: World) => unknown): Fault =>
  (world) =>
    strike(world.random.pick(world.devices), world);

/** Keeps a counter raised for a while. */
export function spell(
  world: World,
  counters: Record<string, number>,
  name: string,
  ended?: () => void,
): void {
  counters[name] += 1;
  world.forAWhile(name, () => {
    counters[name] -= 1;
    ended?.();
  });
}

export const trouble = (name: string) => onDevice((device, world) => spell(world, device.trouble, name));

export const connectionsOf = (device: Device) =>
  [...device.world.backend.connections].filter(({ context }) => context.device === device);
