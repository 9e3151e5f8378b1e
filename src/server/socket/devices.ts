import type { DeviceClaim, Peers } from '../peers.ts';

export interface DeviceHolder extends DeviceClaim {
  /** When its hello arrived in this process. Credentials can be checked in another order. */
  order: number;
  supersede(): void;
}

/** Keeps one socket per device, across processes: the highest epoch wins, and then the newest socket. */
export class Devices {
  readonly #peers: Peers;
  readonly #holders = new Map<string, DeviceHolder>();
  #hellos = 0;

  constructor(peers: Peers) {
    this.#peers = peers;
  }

  nextOrder(): number {
    return ++this.#hellos;
  }

  claim(holder: DeviceHolder): void {
    const rival = this.#holders.get(holder.device);
    if (rival && (rival.epoch - holder.epoch || rival.order - holder.order) > 0) {
      holder.supersede();
      return;
    }
    rival?.supersede();
    this.#holders.set(holder.device, holder);
    this.#announce(holder);
  }

  release(holder: DeviceHolder): void {
    if (this.#holders.get(holder.device) === holder) this.#holders.delete(holder.device);
  }

  /** Another process has a socket of this device. */
  hear(claim: DeviceClaim): void {
    const holder = this.#holders.get(claim.device);
    if (!holder) return;
    const lead = claim.epoch - holder.epoch || claim.at - holder.at;
    if (lead > 0) holder.supersede();
    // Only an epoch is answered. Between equal epochs, a clock that runs fast must not close the newer socket.
    else if (claim.epoch < holder.epoch) this.#announce(holder);
  }

  #announce({ device, epoch, at }: DeviceClaim): void {
    this.#peers.send({ t: 'claim', device, epoch, at });
  }
}
