/** What goes wrong between a device and the server. */
import type { Meddling } from '../network/proxy.ts';
import { BLOCKS, WebSocket } from '../network/socket.ts';
import type { Tampering } from '../network/tampering.ts';
import { connectionsOf, type Fault, onDevice, spell, trouble } from './strikes.ts';

const onConnection =
  (strike: (connection) => unknown): Fault =>
  (world) => {
    const connection = world.random.pick([...world.backend.connections]);
    return connection ? strike(connection) : false;
  };

const tamper = (kinds: string[], how: Tampering['how']) =>
  onDevice((device, { random }) => {
    device.tampering = { kind: random.pick(kinds), how, frames: random.int(1, 4) };
  });

const meddle = (when: keyof Meddling) =>
  onDevice(({ meddling }, { random }) => {
    meddling[when] = random.int(1, 3);
  });

export const NETWORK_FAULTS: Record<string, Fault> = {
  'link is cut': onConnection((connection) => connection.cut()),
  'link goes silent': onConnection((connection) => {
    connection.silent = true;
  }),
  'link is slow': trouble('slowLink'),
  'device is offline': onDevice((device, world) => {
    for (const connection of connectionsOf(device)) connection.cut();
    spell(world, device.trouble, 'offline', () => {
      for (const page of device.pages) page.post(() => page.dispatch('online'));
    });
  }),
  'network swallows everything': onDevice((device, world) => {
    for (const connection of connectionsOf(device)) connection.silent = true;
    spell(world, device.trouble, 'blackHole');
  }),
};

export const FRAME_FAULTS: Record<string, Fault> = {
  'replies are lost': tamper(
    ['results', 'results', 'answer', 'differences', 'ack', 'pong', 'welcome'],
    'dropped',
  ),
  'replies are late': tamper(['results', 'answer', 'differences'], 'shuffled'),
  'updates are dropped': tamper(['updates'], 'dropped'),
  'updates are repeated': tamper(['updates'], 'repeated'),
  'updates are shuffled': tamper(['updates'], 'shuffled'),
  'signals are disturbed': (world) =>
    tamper(['signal'], world.random.pick(['dropped', 'repeated', 'shuffled']))(world),
  'frames are garbled': tamper(
    ['updates', 'updates', 'results', 'answer', 'differences', 'pong', 'welcome'],
    'garbled',
  ),
};

export const PROXY_FAULTS: Record<string, Fault> = {
  'proxy answers before the server': meddle('before'),
  'proxy answers after the server': meddle('after'),
  'CDN cannot reach the server': trouble('outage'),
};

export const HTTP_FAULTS: Record<string, Fault> = {
  ...PROXY_FAULTS,
  'request() throws': trouble('requestThrows'),
};

/** It shows only in responses that begin from now on, so the open ones end. */
const habit = (name: string) =>
  onDevice((device, world) => {
    for (const connection of connectionsOf(device)) connection.cut();
    spell(world, device.trouble, name);
  });

export const ROUTE_FAULTS: Record<string, Fault> = {
  ...PROXY_FAULTS,
  'host ends responses early': habit('shortResponses'),
  'proxy holds responses back': habit('heldResponses'),
  'sockets are blocked': onDevice((device, world) => {
    device.block = world.random.pick([...BLOCKS]);
    for (const socket of connectionsOf(device).filter((each) => each instanceof WebSocket)) {
      if (world.random.chance(0.7)) socket.cut();
      else socket.silent = true;
    }
    spell(world, device.trouble, 'blockedSockets');
  }),
};
